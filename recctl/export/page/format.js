/* Amounts and times as people read them, in the words of recctl's own tables. */
'use strict';
/* exported formatAmount, formatCount, formatShare, formatClock, formatMoment, formatZone */

/** @typedef {'nanoseconds' | 'bytes' | 'count'} Unit */

/**
 * With three digits that matter.
 * @param {number} value
 */
function formatDigits(value) {
    return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

/** @param {number} ns */
function formatDuration(ns) {
    const seconds = Math.round(ns / 1e9);
    const minutes = Math.floor(seconds / 60);
    /** @param {number} part */
    const padded = part => String(part % 60).padStart(2, '0');

    if (ns < 1000)
        return `${Math.round(ns)}ns`;
    if (ns < 999.5e3)
        return `${formatDigits(ns / 1e3)}µs`;
    if (ns < 999.5e6)
        return `${formatDigits(ns / 1e6)}ms`;
    if (seconds < 60)
        return `${formatDigits(ns / 1e9)}s`;
    if (minutes < 60)
        return `${minutes}m${padded(seconds)}s`;
    return `${Math.floor(minutes / 60)}h${padded(minutes)}m`;
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
function formatAmount(value, unit) {
    if (unit === 'nanoseconds')
        return formatDuration(value);
    const base = unit === 'bytes' ? 1024 : 1000;
    const names = unit === 'bytes' ? ['B', 'KiB', 'MiB', 'GiB', 'TiB'] : ['', 'k', 'M', 'G'];
    let step = 0;

    for (; value >= base && step < names.length - 1; step++)
        value /= base;
    return (step ? formatDigits(value) : Math.round(value)) + names[step];
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCount(count, noun) {
    return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
    const percent = whole ? 100 * part / whole : 0;

    return `${percent.toFixed(percent && percent < 0.1 ? 2 : 1)}%`;
}

/**
 * 2026-03-01T14:03:20.125, in the zone where the page was made.
 * @param {Data} data
 * @param {number} ms since the timeline's origin
 */
function formatMoment(data, ms) {
    return new Date(data.origin + ms + data.zone * 1000).toISOString().slice(0, -1);
}

/**
 * @param {Data} data
 * @param {number} ms since the timeline's origin
 */
function formatClock(data, ms) {
    return formatMoment(data, ms).slice(11);
}

/** @param {Data} data */
function formatZone(data) {
    const offset = new Date(Math.abs(data.zone) * 1000).toISOString().slice(11, 16);

    return data.zone ? (data.zone < 0 ? '-' : '+') + offset : 'Z';
}
