/* doc/examples/shop.h - what the three parts of the demo's service ask of each other. */
#ifndef SHOP_H
#define SHOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Items 1 to ITEMS are on sale. */
#define ITEMS 2000

/* catalog.c. Any thread, once it is open. The others fill in `body` and return an HTTP status. */
bool catalog_open(void);
unsigned catalog_show(long item, char *body, size_t size);
unsigned catalog_buy(long item, char *body, size_t size);
unsigned catalog_report(char *body, size_t size);

/* customer.c. Sends one request to 127.0.0.1, and returns whether there was a reply. */
bool customer_ask(uint16_t port, const char *path, char *reply, size_t size);

/* Starts threads that go on shopping until the process ends. */
bool customers_start(uint16_t port);

#endif
