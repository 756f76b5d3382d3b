/* The timeline: lanes over a shared axis, and the choosing of a range of buckets. */
'use strict';
/* exported Timeline */

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {string} colour the name of a variable
 * @property {number[]} values by bucket
 * @property {number[]} [matched] a part of them
 * @property {(mean: number) => string} describe a bucket's value
 */

const GUTTER = 104;
const LANE_HEIGHT = 34;
const AXIS_HEIGHT = 20;
const BAR_WIDTH = 5;
const GRIP = 5;
const TICKS_MS = [
    ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
    ...[1, 2, 5, 10, 15, 30].map(seconds => seconds * 1e3),
    ...[1, 2, 5, 10, 15, 30].map(minutes => minutes * 60e3),
    ...[1, 2, 3, 6, 12, 24].map(hours => hours * 3600e3),
];
const DAY_MS = 86400e3;

class Timeline {
    /**
     * @param {Data} data
     * @param {(from: number, to: number) => void} onSelect
     */
    constructor(data, onSelect) {
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('timeline'));
        this.data = data;
        this.onSelect = onSelect;
        this.from = 0;
        this.to = data.buckets;
        /** @type {Lane[]} */
        this.lanes = [];
        /** @type {Happening[]} */
        this.events = [];
        /** @type {{x: number, anchor: number, slides: boolean, moved: boolean} | null} */
        this.drag = null;

        this.canvas.onpointerdown = event => this.press(event);
        this.canvas.onpointermove = event => this.move(event);
        this.canvas.onpointerup = () => this.release();
        this.canvas.onpointercancel = () => { this.drag = null; };
        this.canvas.onpointerleave = hideTip;
        this.canvas.onkeydown = event => this.key(event);
    }

    get isWhole() {
        return this.to - this.from === this.data.buckets;
    }

    /** Pixels in a bucket. */
    get scale() {
        return Math.max(this.canvas.clientWidth - GUTTER, 1) / this.data.buckets;
    }

    /** Buckets in a bar. Less than some tens of milliseconds would show single samples. */
    get barSize() {
        const { buckets, step } = this.data;

        return Math.ceil(Math.max(BAR_WIDTH / this.scale, Math.min(40 / step, buckets / 60)));
    }

    /** @param {number} bucket */
    xOf(bucket) {
        return GUTTER + bucket * this.scale;
    }

    /** @param {number} x */
    bucketAt(x) {
        return clamp(Math.round((x - GUTTER) / this.scale), 0, this.data.buckets);
    }

    /**
     * @param {number} from
     * @param {number} to
     */
    select(from, to) {
        this.from = clamp(from, 0, this.data.buckets - 1);
        this.to = clamp(to, this.from + 1, this.data.buckets);
        this.onSelect(this.from, this.to);
    }

    /**
     * Moves the range and keeps its length.
     * @param {number} from
     */
    slideTo(from) {
        const length = this.to - this.from;
        const start = clamp(from, 0, this.data.buckets - length);

        this.select(start, start + length);
    }

    /**
     * What a drag from there would do: move an edge, slide the range, or begin another.
     * @param {number} x
     */
    gripAt(x) {
        const left = this.xOf(this.from);
        const right = this.xOf(this.to);

        if (!this.isWhole && Math.abs(x - right) <= GRIP)
            return { anchor: this.from, slides: false, cursor: 'ew-resize' };
        if (!this.isWhole && Math.abs(x - left) <= GRIP)
            return { anchor: this.to, slides: false, cursor: 'ew-resize' };
        if (!this.isWhole && x > left && x < right)
            return { anchor: this.bucketAt(x) - this.from, slides: true, cursor: 'grab' };
        return { anchor: this.bucketAt(x), slides: false, cursor: '' };
    }

    /** @param {PointerEvent} event */
    press(event) {
        const { x } = pointerIn(this.canvas, event);

        if (event.button)
            return;
        this.drag = { x, moved: false, ...this.gripAt(x) };
        this.canvas.setPointerCapture(event.pointerId);
        hideTip();
    }

    /** @param {PointerEvent} event */
    move(event) {
        const { x } = pointerIn(this.canvas, event);
        const bucket = this.bucketAt(x);
        const drag = this.drag;

        if (!drag) {
            this.canvas.style.cursor = this.gripAt(x).cursor;
            if (x < GUTTER)
                hideTip();
            else
                showTip(event, this.describe(Math.min(bucket, this.data.buckets - 1)));
        } else if (drag.moved || Math.abs(x - drag.x) > 2) {
            drag.moved = true;
            if (drag.slides)
                this.slideTo(bucket - drag.anchor);
            else
                this.select(Math.min(drag.anchor, bucket), Math.max(drag.anchor, bucket));
        }
    }

    /** A click beside the range gives it up. */
    release() {
        if (this.drag && !this.drag.moved && !this.gripAt(this.drag.x).cursor)
            this.select(0, this.data.buckets);
        this.drag = null;
    }

    /** @param {KeyboardEvent} event */
    key(event) {
        const { buckets } = this.data;
        const direction = Number(event.key === 'ArrowRight') - Number(event.key === 'ArrowLeft');
        const stride = Math.ceil((this.to - this.from) / 4);
        const tenth = Math.ceil(buckets / 10);

        if (event.altKey || event.ctrlKey || event.metaKey)
            return;
        if (event.key === 'Escape')
            this.select(0, buckets);
        else if (event.key === 'Home' || event.key === 'End')
            this.slideTo(event.key === 'Home' ? 0 : buckets);
        else if (!direction)
            return;
        else if (event.shiftKey)
            this.select(this.from, this.to + direction * stride);
        else if (this.isWhole)
            this.select(direction > 0 ? 0 : buckets - tenth, direction > 0 ? tenth : buckets);
        else
            this.slideTo(this.from + direction * stride);
        event.preventDefault();
    }

    /**
     * The means of a series, bar by bar.
     * @param {number[]} values
     */
    bars(values) {
        const size = this.barSize;
        const means = [];

        for (let bucket = 0; bucket < values.length; bucket += size) {
            const part = values.slice(bucket, bucket + size);

            means.push(part.reduce((sum, value) => sum + value) / part.length);
        }
        return means;
    }

    /** @param {number} bucket */
    describe(bucket) {
        const { data, barSize } = this;
        const bar = Math.floor(bucket / barSize);
        const from = bar * barSize;
        const lost = data.series.lost.slice(from, from + barSize).reduce((a, b) => a + b);
        const slow = this.events.find(
            event => Math.floor(event.start / data.step / barSize) === bar);

        return [
            formatClock(data, from * data.step),
            ...this.lanes.map(
                lane => `${lane.label}: ${lane.describe(this.bars(lane.values)[bar])}`),
            slow ? `Slowest: ${formatAmount(slow.duration, 'nanoseconds')} ${slow.type}` : '',
            lost ? `${formatCount(lost, 'event')} lost` : '',
        ];
    }

    draw() {
        const rows = this.lanes.length + Number(this.data.slowest.length > 0);
        const height = rows * LANE_HEIGHT;
        const context = freshCanvas(this.canvas, height + AXIS_HEIGHT);
        const colour = palette();

        this.drawAxis(context, colour, height);
        this.lanes.forEach((lane, row) => this.drawLane(context, colour, lane, row));
        if (this.data.slowest.length)
            this.drawEvents(context, colour, rows - 1);
        this.drawRange(context, colour, height);
        this.drawMarks(context, colour, height);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {(name: string) => string} colour
     * @param {number} height
     */
    drawAxis(context, colour, height) {
        const { data } = this;
        const least = 100 / this.scale * data.step;
        const tick = TICKS_MS.find(ms => ms >= least) || Math.ceil(least / DAY_MS) * DAY_MS;
        const [start, end] = tick >= DAY_MS ? [0, 10] : tick >= 3600e3 ? [5, 16] :
            [11, tick >= 60e3 ? 16 : tick >= 1e3 ? 19 : 23];
        const first = tick - (data.origin + data.zone * 1000) % tick;

        for (let ms = first % tick; ms < data.buckets * data.step; ms += tick) {
            const x = Math.round(this.xOf(ms / data.step));
            const label = formatMoment(data, ms).slice(start, end).replace('T', ' ');

            context.fillStyle = colour('line');
            context.fillRect(x, 0, 1, height + AXIS_HEIGHT - 5);
            context.fillStyle = colour('quiet');
            if (x + 4 + context.measureText(label).width < this.canvas.clientWidth)
                context.fillText(label, x + 4, height + AXIS_HEIGHT / 2);
        }
    }

    /**
     * Returns where the row's floor is.
     * @param {CanvasRenderingContext2D} context
     * @param {(name: string) => string} colour
     * @param {number} row
     * @param {string} label
     * @param {string} peak
     */
    drawRow(context, colour, row, label, peak) {
        const top = row * LANE_HEIGHT;

        context.fillStyle = colour('line');
        context.fillRect(0, top + LANE_HEIGHT - 1, this.canvas.clientWidth, 1);
        context.fillStyle = colour('ink');
        context.fillText(label, 0, top + 11, GUTTER - 6);
        context.fillStyle = colour('quiet');
        context.fillText(peak, 0, top + 24, GUTTER - 6);
        return top + LANE_HEIGHT - 1;
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {(name: string) => string} colour
     * @param {Lane} lane
     * @param {number} row
     */
    drawLane(context, colour, lane, row) {
        const all = this.bars(lane.values);
        const peak = Math.max(...all);
        const floor = this.drawRow(context, colour, row, lane.label, `≤ ${lane.describe(peak)}`);
        const size = this.barSize;
        /** @type {(mean: number, bar: number) => void} */
        const drawBar = (mean, bar) => {
            const left = Math.round(this.xOf(bar * size));
            const height = mean > 0 ? Math.max(mean / peak * (LANE_HEIGHT - 5), 1) : 0;

            context.fillRect(left, floor - height,
                Math.round(this.xOf((bar + 1) * size)) - left - 1, height);
        };

        context.fillStyle = colour(lane.colour);
        all.forEach(drawBar);
        context.fillStyle = colour('match');
        this.bars(lane.matched || []).forEach(drawBar);
    }

    /**
     * Each as long as it took, and the higher the slower.
     * @param {CanvasRenderingContext2D} context
     * @param {(name: string) => string} colour
     * @param {number} row
     */
    drawEvents(context, colour, row) {
        const peak = this.events.length ? this.events[0].duration : 0;
        const floor = this.drawRow(context, colour, row, 'Slowest events',
            `≤ ${formatAmount(peak, 'nanoseconds')}`);

        context.fillStyle = colour('slow');
        for (const { start, duration } of this.events) {
            const left = this.xOf(Math.max(start, 0) / this.data.step);
            const right = this.xOf((start + duration / 1e6) / this.data.step);

            context.fillRect(left, floor - 3 - Math.sqrt(duration / peak) * (LANE_HEIGHT - 8),
                Math.max(right - left, 2.5), 2.5);
        }
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {(name: string) => string} colour
     * @param {number} height
     */
    drawRange(context, colour, height) {
        const left = this.xOf(this.from);
        const right = this.xOf(this.to);

        if (this.isWhole)
            return;
        context.fillStyle = colour('veil');
        context.fillRect(GUTTER, 0, left - GUTTER, height);
        context.fillRect(right, 0, this.canvas.clientWidth - right, height);
        context.fillStyle = context.strokeStyle = colour('accent');
        context.strokeRect(left, 0.5, right - left, height - 1);
        for (const x of [left, right])
            context.fillRect(x - 2, height / 2 - 10, 4, 20);
    }

    /**
     * Losses along the floor, and crashes across all lanes.
     * @param {CanvasRenderingContext2D} context
     * @param {(name: string) => string} colour
     * @param {number} height
     */
    drawMarks(context, colour, height) {
        const { series, crashes, step } = this.data;
        const last = this.canvas.clientWidth - 3;

        context.fillStyle = colour('bad');
        series.lost.forEach((lost, bucket) => {
            if (lost)
                context.fillRect(Math.min(this.xOf(bucket), last), height,
                    Math.max(this.scale, 3), 4);
        });
        for (const crash of crashes)
            context.fillRect(Math.min(this.xOf(crash.start / step), last), 0, 2, height);
    }
}
