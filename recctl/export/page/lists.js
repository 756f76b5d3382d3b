/* The parts that are text: the heading, crashes, top functions and the slowest events. */
'use strict';
/* exported showHeading, showFunctions, showSlowest */

const FUNCTIONS_SHOWN = 15;

/** @param {Happening} event */
function eventDetails(event) {
    const stack = element('ol', 'stack', ...event.stack.map(
        ([name, place]) => element('li', '', name, element('span', 'quiet', place))));

    stack.hidden = !event.stack.length;
    return [element('pre', '', event.fields), stack];
}

/**
 * @param {Data} data
 * @param {Happening} crash
 */
function crashCard(data, crash) {
    return element('section', 'crash',
        element('h2', '', `Crashed with ${crash.type}`),
        element('p', '', `At ${formatClock(data, crash.start)} in ${crash.thread}`),
        ...eventDetails(crash));
}

/** @param {Data} data */
function showHeading(data) {
    const others = data.processCount - data.processes.length;
    const began = formatMoment(data, data.began - data.origin).slice(0, 19).replace('T', ' ');
    const zone = formatZone(data);

    document.title = `${data.title} · flightrec`;
    byId('title').textContent = data.title;
    byId('about').textContent = [
        `${began} UTC${zone === 'Z' ? '' : zone}`,
        formatAmount(data.length, 'nanoseconds'),
        formatCount(data.series.events.reduce((sum, count) => sum + count), 'event'),
        data.processes.join(', ') + (others ? ` and ${others} more` : ''),
    ].filter(Boolean).join(' · ');
    byId('notices').append(...data.notices.map(notice => element('p', 'notice', notice)));
    byId('crashes').append(...data.crashes.map(crash => crashCard(data, crash)));
}

/**
 * Those with most weight of their own, under the zoomed frame.
 * @param {Flame} flame
 * @param {(name: string) => void} onChoose
 */
function showFunctions({ model, profile, zoomed }, onChoose) {
    const { selves, totals } = model.functions(zoomed);
    const whole = model.totals[profile.root];
    const top = [...selves.keys()].filter(frame => selves[frame])
        .sort((a, b) => selves[b] - selves[a]).slice(0, FUNCTIONS_SHOWN);

    byId('functions').replaceChildren(...top.map(frame => {
        const name = model.data.names[frame];
        const button = element('button', 'name', name);

        button.title = `${name}\n${model.data.modules[frame]}`;
        button.style.setProperty('--share', formatShare(selves[frame], selves[top[0]]));
        button.onclick = () => onChoose(name);
        return element('tr', '', element('td', '', button),
            element('td', 'number', formatAmount(selves[frame], profile.unit)),
            element('td', 'number', formatShare(selves[frame], whole)),
            element('td', 'number', formatShare(totals[frame], whole)));
    }));
}

/**
 * @param {Data} data
 * @param {Happening[]} events
 * @param {(event: Happening) => void} onChoose
 */
function showSlowest(data, events, onChoose) {
    const none = data.slowest.length ? 'None in this range.' : 'No event has a duration.';

    byId('slowest').replaceChildren(...events.map(event => {
        const button = element('button', '', 'Select its time');

        button.onclick = () => onChoose(event);
        return element('details', '',
            element('summary', '',
                element('b', '', formatAmount(event.duration, 'nanoseconds')),
                element('span', '', event.type),
                element('span', 'quiet', formatClock(data, event.start)),
                element('span', 'quiet', event.fields)),
            element('div', '', element('p', '', event.thread), ...eventDetails(event), button));
    }));
    if (!events.length)
        byId('slowest').append(element('p', 'empty', none));
}
