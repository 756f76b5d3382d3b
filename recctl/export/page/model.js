/* What recctl wrote into the page (see ../html.c), and the sums over it. Nothing here draws. */
'use strict';
/* exported unpack, Model */

/**
 * @typedef {object} Profile
 * @property {string} label
 * @property {Unit} unit
 * @property {string} noun what `counts` counts
 * @property {number} root
 *
 * @typedef {object} Happening an event that is shown whole
 * @property {string} type or, of a crash, the signal
 * @property {number} start ms since the origin
 * @property {number} duration ns
 * @property {string} thread
 * @property {string} fields as recctl print has them
 * @property {string[][]} stack names and places, the innermost first
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {number} began Unix ms
 * @property {number} length ns
 * @property {string[]} processes the first few
 * @property {number} processCount
 * @property {string[]} notices
 * @property {number} origin Unix ms at which bucket 0 begins
 * @property {number} zone seconds east of UTC
 * @property {number} step ms in a bucket
 * @property {number} buckets
 * @property {{cpu: number[], memory: number[], events: number[], lost: number[]}} series
 * @property {Profile[]} profiles
 * @property {number} firstProfile the one to open with, if it has samples
 * @property {string[]} names by frame
 * @property {string[]} modules by frame
 * @property {number[]} ups by node: how far before it its parent is; 0 for a root
 * @property {number[]} frames by node
 * @property {number[]} cellEnds by bucket; a cell is what a node itself has in a bucket
 * @property {number[]} gaps by cell: its node, less that of the cell before it in the bucket
 * @property {number[]} weights by cell
 * @property {number[]} counts by cell
 * @property {Happening[]} slowest the slowest first
 * @property {Happening[]} crashes
 */

/**
 * @param {string} text base64 of gzipped JSON
 * @returns {Promise<Data>}
 */
function unpack(text) {
    const raw = atob(text);
    const bytes = new Uint8Array(raw.length);

    for (let i = 0; i < raw.length; i++)
        bytes[i] = raw.charCodeAt(i);
    /** @type {TransformStream} TypeScript 4 does not know this class. */
    const inflate = new (Reflect.get(window, 'DecompressionStream'))('gzip');

    return new Response(new Blob([bytes]).stream().pipeThrough(inflate)).json();
}

/** The call tree of all profiles. A parent has a lower number than its children. */
class Model {
    /** @param {Data} data */
    constructor(data) {
        const count = data.ups.length;

        this.data = data;
        this.parents = new Int32Array(count).fill(-1);
        this.roots = new Int32Array(count);
        this.firstChild = new Int32Array(count).fill(-1);
        this.nextSibling = new Int32Array(count).fill(-1);
        for (let node = 0; node < count; node++) {
            const parent = node - data.ups[node];

            this.roots[node] = parent === node ? node : this.roots[parent];
            if (parent !== node) {
                this.parents[node] = parent;
                this.nextSibling[node] = this.firstChild[parent];
                this.firstChild[parent] = node;
            }
        }
        this.cellNodes = new Int32Array(data.gaps.length);
        for (let bucket = 0, cell = 0; bucket < data.buckets; bucket++)
            for (let node = 0; cell < data.cellEnds[bucket]; cell++)
                this.cellNodes[cell] = node += data.gaps[cell];

        /* Within the selected range. */
        this.selves = new Float64Array(count);
        this.totals = new Float64Array(count);
        this.counts = new Float64Array(count);
        /* By frame; and by node, for a match or what it calls. */
        this.matching = new Uint8Array(data.names.length);
        this.underMatch = new Uint8Array(count);
    }

    /**
     * @param {number} from a bucket
     * @param {number} to the bucket after the last
     */
    select(from, to) {
        const { cellEnds, weights, counts } = this.data;

        this.selves.fill(0);
        this.counts.fill(0);
        for (let cell = from ? cellEnds[from - 1] : 0; cell < cellEnds[to - 1]; cell++) {
            this.selves[this.cellNodes[cell]] += weights[cell];
            this.counts[this.cellNodes[cell]] += counts[cell];
        }
        this.totals.set(this.selves);
        for (let node = this.parents.length - 1; node >= 0; node--) {
            if (this.parents[node] >= 0) {
                this.totals[this.parents[node]] += this.totals[node];
                this.counts[this.parents[node]] += this.counts[node];
            }
        }
    }

    /** @param {(name: string) => boolean} test */
    search(test) {
        this.data.names.forEach((name, frame) => {
            this.matching[frame] = Number(test(name));
        });
        this.parents.forEach((parent, node) => {
            this.underMatch[node] = Number(
                parent >= 0 && (this.underMatch[parent] || this.matches(node)));
        });
    }

    /** @param {number} node */
    matches(node) {
        return this.parents[node] >= 0 && this.matching[this.data.frames[node]] === 1;
    }

    /**
     * The weight of the stacks that have a match, and the widest match or -1.
     * @param {number} root
     */
    matched(root) {
        let weight = 0;
        let widest = -1;

        for (let node = 0; node < this.roots.length; node++) {
            if (this.roots[node] !== root || !this.underMatch[node] || !this.totals[node])
                continue;
            weight += this.selves[node];
            if (widest < 0 || this.totals[node] > this.totals[widest])
                widest = node;
        }
        return { weight, widest };
    }

    /**
     * A profile's weight by bucket, and the part of it that has a match.
     * @param {number} root
     */
    overTime(root) {
        const { buckets, cellEnds, weights } = this.data;
        const all = new Array(buckets).fill(0);
        const matched = new Array(buckets).fill(0);

        for (let bucket = 0, cell = 0; bucket < buckets; bucket++) {
            for (; cell < cellEnds[bucket]; cell++) {
                const node = this.cellNodes[cell];

                if (this.roots[node] === root) {
                    all[bucket] += weights[cell];
                    matched[bucket] += this.underMatch[node] * weights[cell];
                }
            }
        }
        return { all, matched };
    }

    /**
     * Those that weigh more than `least`, in no order.
     * @param {number} node
     * @param {number} least
     */
    children(node, least) {
        const found = [];

        for (let child = this.firstChild[node]; child >= 0; child = this.nextSibling[child])
            if (this.totals[child] > least)
                found.push(child);
        return found;
    }

    /**
     * Self and total by frame, within a subtree. A recursive function counts once in a stack.
     * @param {number} top
     */
    functions(top) {
        const { frames, names } = this.data;
        const selves = new Float64Array(names.length);
        const totals = new Float64Array(names.length);
        const open = new Int32Array(names.length);
        const work = this.parents[top] < 0 ? this.children(top, 0) : [top];

        /* ~node stands for leaving it. */
        for (let node = work.pop(); node !== undefined; node = work.pop()) {
            if (node < 0) {
                open[frames[~node]]--;
                continue;
            }
            selves[frames[node]] += this.selves[node];
            if (!open[frames[node]]++)
                totals[frames[node]] += this.totals[node];
            work.push(~node);
            for (let child = this.firstChild[node]; child >= 0; child = this.nextSibling[child])
                if (this.totals[child])
                    work.push(child);
        }
        return { selves, totals };
    }

    /** @param {number} node */
    name(node) {
        return this.data.names[this.data.frames[node]];
    }

    /** @param {number} node */
    module(node) {
        return this.data.modules[this.data.frames[node]];
    }
}
