/* Joins the views: a range, a profile, a zoom or a search in one shows in all the others. */
'use strict';

const SLOWEST_SHOWN = 15;

/**
 * Text matches anywhere in a name, in any case. Null for a /regex/ that is not one.
 * @param {string} query
 * @returns {((name: string) => boolean) | null}
 */
function matcher(query) {
    const lower = query.toLowerCase();

    if (!/^\/.+\/$/.test(query))
        return name => lower !== '' && name.toLowerCase().includes(lower);
    try {
        const pattern = new RegExp(query.slice(1, -1), 'i');

        return name => pattern.test(name);
    } catch (error) {
        return null;
    }
}

class Page {
    /** @param {Data} data */
    constructor(data) {
        this.data = data;
        this.model = new Model(data);
        this.timeline = new Timeline(data, () => this.selected());
        this.flame = new Flame(this.model, () => this.zoomed());
        this.search = /** @type {HTMLInputElement} */ (byId('search'));
        this.type = /** @type {HTMLSelectElement} */ (byId('type'));
        this.slowestShown = SLOWEST_SHOWN;

        showHeading(data);
        byId('main').hidden = false;
        this.model.select(0, data.buckets);
        const present = data.profiles.filter(profile => this.model.totals[profile.root]);
        const first = data.profiles[data.firstProfile];

        this.isEmpty = !present.length;
        byId('main').classList.toggle('unsampled', this.isEmpty);
        this.buttons = present.map(profile => {
            const button = element('button', '', profile.label);

            button.onclick = () => this.choose(profile);
            return button;
        });
        byId('profiles').append(...this.buttons);
        for (const type of [...new Set(data.slowest.map(event => event.type))].sort())
            this.type.add(new Option(type, type));
        this.type.hidden = this.type.length < 3;
        this.listen();
        this.filterEvents();
        this.choose(present.includes(first) ? first : present[0] || first);
        this.showRange();
    }

    listen() {
        byId('everything').onclick = () => {
            this.timeline.select(0, this.data.buckets);
            this.timeline.canvas.focus();
        };
        byId('unzoom').onclick = () => {
            this.flame.zoom(this.flame.profile.root);
            this.flame.canvas.focus();
        };
        byId('more').onclick = () => {
            this.slowestShown *= 3;
            this.listEvents();
        };
        this.type.onchange = () => {
            this.filterEvents();
            this.timeline.draw();
        };
        this.search.oninput = () => this.searched();
        this.search.onkeydown = event => {
            const { widest } = this.model.matched(this.flame.profile.root);

            if (event.key === 'Enter' && widest >= 0) {
                this.flame.zoom(widest);
                this.flame.canvas.focus();
            }
        };
        document.onkeydown = event => {
            if (event.key === '/' && event.target !== this.search) {
                event.preventDefault();
                this.search.focus();
                this.search.select();
            }
        };
        addEventListener('resize', () => this.redraw());
    }

    redraw() {
        this.timeline.draw();
        this.flame.draw();
    }

    /** @param {Profile} profile */
    choose(profile) {
        for (const button of this.buttons)
            button.setAttribute('aria-pressed', String(button.textContent === profile.label));
        this.flame.show(profile);
        this.fillLanes();
        this.zoomed();
    }

    selected() {
        this.model.select(this.timeline.from, this.timeline.to);
        this.slowestShown = SLOWEST_SHOWN;
        this.timeline.draw();
        this.showRange();
        this.zoomed();
        this.listEvents();
    }

    zoomed() {
        const { root, unit, noun } = this.flame.profile;
        const total = this.model.totals[root];
        const count = formatCount(this.model.counts[root], noun);

        byId('total').textContent = !total ? '' :
            unit === 'count' ? count : `${formatAmount(total, unit)} in ${count}`;
        byId('no-samples').textContent = this.isEmpty ?
            'No samples. “recctl run -- PROGRAM” records them.' : 'No samples in this range.';
        byId('no-samples').hidden = total > 0;
        this.flame.window.hidden = !total;
        this.flame.draw();
        byId('unzoom').hidden = this.flame.zoomed === root;
        this.showMatches();
        showFunctions(this.flame, name => {
            this.search.value = `/^${name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$/`;
            this.searched();
        });
    }

    searched() {
        const query = this.search.value.trim();

        this.model.search(matcher(query) || (() => false));
        this.flame.searching = query !== '';
        this.flame.paint();
        this.fillLanes();
        this.showMatches();
    }

    showMatches() {
        const query = this.search.value.trim();
        const { root } = this.flame.profile;
        const { weight } = this.model.matched(root);

        byId('matches').textContent = !query ? '' : !matcher(query) ? 'Not a valid regex' :
            weight ? `${formatShare(weight, this.model.totals[root])} match` : 'No match';
    }

    fillLanes() {
        const { series, step } = this.data;
        const { label, root, unit, noun } = this.flame.profile;
        const { all, matched } = this.model.overTime(root);
        /** @type {(of: Unit) => (mean: number) => string} */
        const rate = of => mean => `${formatAmount(mean * 1000 / step, of)}/s`;
        /** @type {Lane[]} */
        const lanes = [
            {
                label: noun === 'sample' && unit === 'nanoseconds' ? `${label} samples` : label,
                colour: 'profile', values: all, matched, describe: rate(unit),
            },
            {
                label: 'CPU use', colour: 'gauge', values: series.cpu,
                describe: mean => `${formatShare(mean, step * 1e6)}`,
            },
            {
                label: 'Memory', colour: 'gauge', values: series.memory,
                describe: mean => formatAmount(mean, 'bytes'),
            },
            { label: 'Events', colour: 'gauge', values: series.events, describe: rate('count') },
        ];

        this.timeline.lanes = lanes.filter(lane => lane.values.some(Boolean));
        this.timeline.draw();
    }

    showRange() {
        const { data } = this;
        const { isWhole, from, to } = this.timeline;
        const [since, until] = [from * data.step, to * data.step];
        /** @param {number} ms */
        const exact = ms => formatMoment(data, ms) + formatZone(data);

        byId('range').textContent = `${formatClock(data, since)} to ${formatClock(data, until)} ` +
            `(${formatAmount((until - since) * 1e6, 'nanoseconds')})`;
        byId('flags').textContent = isWhole ? '' :
            `--since ${exact(since)} --until ${exact(until)}`;
        byId('everything').hidden = isWhole;
    }

    filterEvents() {
        const type = this.type.value;

        this.timeline.events = this.data.slowest.filter(event => !type || event.type === type);
        this.listEvents();
    }

    listEvents() {
        const { step } = this.data;
        const { events, from, to } = this.timeline;
        /** @param {Happening} event */
        const end = event => event.start + event.duration / 1e6;
        const within = events.filter(event => event.start < to * step && end(event) >= from * step);

        showSlowest(this.data, within.slice(0, this.slowestShown), event => {
            this.timeline.select(Math.floor(event.start / step), Math.ceil(end(event) / step));
            this.timeline.canvas.focus();
        });
        byId('more').hidden = within.length <= this.slowestShown;
    }
}

/** Follows the system's theme, until the button says otherwise. */
async function start() {
    const system = matchMedia('(prefers-color-scheme: dark)');
    const classes = document.documentElement.classList;
    /** @type {Page | undefined} */
    let page;
    /** @param {boolean} dark */
    const setTheme = dark => {
        classes.toggle('dark', dark);
        byId('theme').textContent = dark ? 'Light' : 'Dark';
        if (page)
            page.redraw();
    };

    setTheme(system.matches);
    system.onchange = () => setTheme(system.matches);
    byId('theme').onclick = () => setTheme(!classes.contains('dark'));
    try {
        page = new Page(await unpack(byId('data').textContent || ''));
        document.body.setAttribute('data-state', 'ready');
    } catch (error) {
        byId('about').textContent = `This page is damaged, or the browser is too old: ${error}`;
        document.body.setAttribute('data-state', 'failed');
        throw error;
    }
}

start();
