/* The flame graph, with callers above what they call. Only the rows in sight are drawn. */
'use strict';
/* exported Flame */

/** @typedef {{node: number, row: number, x: number, width: number}} Box */

const ROW_HEIGHT = 19;
const NARROWEST = 0.4;
const MODULE_HUES = [27, 208, 150, 48, 262, 184, 0];

class Flame {
    /**
     * @param {Model} model
     * @param {() => void} onZoom
     */
    constructor(model, onZoom) {
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame'));
        this.window = byId('flame-window');
        this.model = model;
        this.onZoom = onZoom;
        this.profile = model.data.profiles[0];
        this.zoomed = this.profile.root;
        this.cursor = this.profile.root;
        this.searching = false;
        /** @type {Box[][]} each from left to right */
        this.rows = [];
        /** @type {string[]} those with a colour of their own */
        this.modules = [];

        this.window.onscroll = () => this.paint();
        this.canvas.onfocus = this.canvas.onblur = () => this.paint();
        this.canvas.onpointermove = event => this.hover(event);
        this.canvas.onpointerleave = hideTip;
        this.canvas.onclick = event => this.click(event);
        this.canvas.onkeydown = event => this.key(event);
    }

    /**
     * Colours go to the modules that do most of the work, and stay while the range changes.
     * @param {Profile} profile
     */
    show(profile) {
        const { data, roots, cellNodes } = this.model;
        /** @type {Map<string, number>} */
        const weights = new Map();
        const byFrame = new Float64Array(data.names.length);

        cellNodes.forEach((node, cell) => {
            if (roots[node] === profile.root)
                byFrame[data.frames[node]] += data.weights[cell];
        });
        roots.forEach((root, node) => {
            if (root === profile.root)
                byFrame[data.frames[node]]++;
        });
        byFrame.forEach((weight, frame) => {
            const module = data.modules[frame];

            if (module && weight)
                weights.set(module, (weights.get(module) || 0) + weight);
        });
        this.modules = [...weights].sort((a, b) => b[1] - a[1]).slice(0, MODULE_HUES.length)
            .map(([module]) => module);
        this.profile = profile;
        this.zoomed = this.cursor = profile.root;
    }

    /** @param {number} node */
    zoom(node) {
        this.zoomed = this.cursor = node;
        this.onZoom();
        this.reveal();
    }

    /** Children go by name, so that a frame keeps its place as the range changes. */
    layOut() {
        const { model } = this;
        const width = this.window.clientWidth;
        const path = [];

        /* A range in which the zoomed frame has nothing shows the nearest caller that has. */
        while (!model.totals[this.zoomed] && this.zoomed !== this.profile.root)
            this.zoomed = model.parents[this.zoomed];
        for (let node = this.zoomed; node >= 0; node = model.parents[node])
            path.unshift(node);
        this.rows = path.map((node, row) => [{ node, row, x: 0, width }]);
        const scale = width / model.totals[this.zoomed];

        for (let row = path.length; ; row++) {
            const boxes = [];

            for (const parent of this.rows[row - 1]) {
                const children = model.children(parent.node, NARROWEST / scale);
                let x = parent.x;

                children.sort((a, b) => model.name(a) < model.name(b) ? -1 : 1);
                for (const node of children) {
                    boxes.push({ node, row, x, width: model.totals[node] * scale });
                    x += model.totals[node] * scale;
                }
            }
            if (!boxes.length)
                break;
            this.rows.push(boxes);
        }
    }

    draw() {
        this.canvas.style.height = '0'; /* Its old height must not call for a scroll bar. */
        const width = this.window.clientWidth;

        this.layOut();
        byId('flame-height').style.height = `${this.rows.length * ROW_HEIGHT}px`;
        if (this.window.clientWidth !== width)
            this.layOut(); /* A scroll bar came or went. */
        if (!this.boxOf(this.cursor))
            this.cursor = this.zoomed;
        this.paint();
        byId('legend').replaceChildren(...this.modules.map(module => {
            const swatch = element('i', '');

            swatch.style.background = this.tint(palette())(module, '');
            return element('li', '', swatch, module);
        }));
    }

    /**
     * The hue tells the module. The shade only tells neighbours apart.
     * @param {(name: string) => string} colour
     * @returns {(module: string, name: string) => string}
     */
    tint(colour) {
        const saturation = Number(colour('saturation'));
        const lightness = Number(colour('lightness'));

        return (module, name) => {
            const hue = MODULE_HUES[this.modules.indexOf(module)];
            let hash = 0;

            for (let i = 0; i < name.length; i++)
                hash = (hash * 31 + name.charCodeAt(i)) % 1009;
            const shade = lightness + (hash + 4) % 9 - 4;

            return hue === undefined ? `hsl(220, 10%, ${shade + 3}%)` :
                `hsl(${hue + (hash + 5) % 11 - 5}, ${saturation}%, ${shade}%)`;
        };
    }

    paint() {
        const { model } = this;
        const { scrollTop, clientHeight } = this.window;
        const height = Math.min(clientHeight, this.rows.length * ROW_HEIGHT);
        const context = freshCanvas(this.canvas, height);
        const colour = palette();
        const tint = this.tint(colour);
        const [ink, quiet, faded, match] = ['ink', 'quiet', 'faded', 'match'].map(colour);
        const first = Math.floor(scrollTop / ROW_HEIGHT);
        const cursor = this.boxOf(this.cursor);

        context.translate(0, -scrollTop);
        for (const row of this.rows.slice(first, first + 2 + height / ROW_HEIGHT)) {
            for (const box of row) {
                const name = model.name(box.node);
                const found = model.matches(box.node);
                const above = box.node < this.zoomed;
                const dim = above || (this.searching && !model.underMatch[box.node]);

                context.globalAlpha = dim && !above ? 0.45 : 1;
                context.fillStyle = found ? match : above ? faded :
                    tint(model.module(box.node), name);
                context.fillRect(box.x, box.row * ROW_HEIGHT,
                    box.width - Math.min(1, box.width / 4), ROW_HEIGHT - 1);
                context.globalAlpha = 1;
                context.fillStyle = found ? 'white' : dim ? quiet : ink;
                this.label(context, box, name);
            }
        }
        if (cursor && this.canvas.matches(':focus')) {
            context.strokeStyle = ink;
            context.lineWidth = 2;
            context.strokeRect(cursor.x + 1, cursor.row * ROW_HEIGHT + 1,
                Math.max(cursor.width - 3, 1), ROW_HEIGHT - 3);
        }
        this.announce(this.cursor);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {string} name
     */
    label(context, box, name) {
        const room = box.width - 9;

        if (room < 18)
            return;
        if (context.measureText(name).width > room)
            name = name.replace(/^([a-z0-9_]+(\.|::))+(?=[A-Z])/, '…');
        const needed = context.measureText(name).width;
        const fits = Math.floor(name.length * room / needed) - 2;
        const beginning = name.replace(/^…/, '').slice(0, fits);

        if (needed <= room || fits > 0)
            context.fillText(needed <= room ? name : `${beginning}…`, box.x + 4,
                (box.row + 0.5) * ROW_HEIGHT, room);
    }

    /** @param {number} node */
    describe(node) {
        const { model } = this;
        const { root, unit, noun } = this.profile;
        /** @param {number} weight */
        const amount = weight =>
            `${formatAmount(weight, unit)} (${formatShare(weight, model.totals[root])})`;

        return [
            model.name(node),
            model.module(node),
            `total ${amount(model.totals[node])}, self ${amount(model.selves[node])}`,
            unit === 'count' ? '' : formatCount(model.counts[node], noun),
        ].filter(Boolean);
    }

    /** @param {number} node */
    announce(node) {
        const text = node === this.profile.root ? '' : this.describe(node).join(' · ');

        if (byId('frame').textContent !== text)
            byId('frame').textContent = text;
    }

    /** @param {number} node */
    boxOf(node) {
        let row = 0;

        for (let above = node; this.model.parents[above] >= 0; row++)
            above = this.model.parents[above];
        return (this.rows[row] || []).find(box => box.node === node);
    }

    /** @param {MouseEvent} event */
    boxAt(event) {
        const { x, y } = pointerIn(this.canvas, event);
        const row = this.rows[Math.floor((y + this.window.scrollTop) / ROW_HEIGHT)] || [];

        return row.find(box => x >= box.x && x < box.x + box.width);
    }

    /** @param {MouseEvent} event */
    hover(event) {
        const box = this.boxAt(event);

        if (box)
            showTip(event, this.describe(box.node));
        else
            hideTip();
    }

    /** @param {MouseEvent} event */
    click(event) {
        const box = this.boxAt(event);

        hideTip();
        if (box)
            this.zoom(box.node);
    }

    /** Scrolls the cursor into sight, with a little of what it calls. */
    reveal() {
        const box = this.boxOf(this.cursor);
        const top = box ? box.row * ROW_HEIGHT : 0;
        const { scrollTop, clientHeight } = this.window;

        this.window.scrollTop = clamp(scrollTop, top - clientHeight * 0.6, top - ROW_HEIGHT);
        this.paint();
    }

    /**
     * Where a key leads from the cursor. Down is to the heaviest callee.
     * @param {string} key
     * @returns {Box | undefined}
     */
    neighbour(key) {
        const { parents } = this.model;
        const box = this.boxOf(this.cursor);

        if (!box)
            return undefined;
        if (key === 'ArrowUp')
            return box.row ? this.boxOf(parents[box.node]) : undefined;
        if (key === 'ArrowDown')
            return (this.rows[box.row + 1] || []).filter(below => parents[below.node] === box.node)
                .sort((a, b) => b.width - a.width)[0];
        const row = this.rows[box.row];

        return row[row.indexOf(box) + (key === 'ArrowLeft' ? -1 : 1)];
    }

    /** @param {KeyboardEvent} event */
    key(event) {
        if (event.altKey || event.ctrlKey || event.metaKey)
            return;
        if (event.key === 'Enter' || event.key === ' ') {
            this.zoom(this.cursor);
        } else if (event.key === 'Escape') {
            this.zoom(this.profile.root);
        } else if (event.key.startsWith('Arrow')) {
            this.cursor = (this.neighbour(event.key) || { node: this.cursor }).node;
            this.reveal();
        } else {
            return;
        }
        event.preventDefault();
    }
}
