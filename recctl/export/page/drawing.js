/* What the views share. Recorded text enters the document only as text, by element(). */
'use strict';
/* exported byId, element, palette, freshCanvas, pointerIn, showTip, hideTip, clamp */

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} content
 */
function element(tag, className, ...content) {
    const made = document.createElement(tag);

    made.className = className;
    made.append(...content);
    return made;
}

/** The style sheet's variables, as the theme has them now. */
function palette() {
    const style = getComputedStyle(document.documentElement);

    return (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
}

/**
 * Empty, as wide as its place, and sharp on any screen.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function freshCanvas(canvas, height) {
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));

    canvas.style.height = `${height}px`;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = '11px system-ui, sans-serif';
    context.textBaseline = 'middle';
    return context;
}

/**
 * @param {HTMLElement} target
 * @param {MouseEvent} event
 */
function pointerIn(target, event) {
    const box = target.getBoundingClientRect();

    return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
    return Math.max(least, Math.min(value, most));
}

/**
 * @param {MouseEvent} event
 * @param {string[]} lines
 */
function showTip(event, lines) {
    const tip = byId('tip');
    const gap = 14;

    tip.replaceChildren(...lines.filter(Boolean).map(line => element('p', '', line)));
    tip.hidden = false;
    tip.style.left = '0';
    const right = document.documentElement.clientWidth - tip.offsetWidth - gap;
    const fits = event.clientY + gap + tip.offsetHeight < innerHeight;

    tip.style.left = `${clamp(event.clientX + gap, 0, right)}px`;
    tip.style.top = `${event.clientY + (fits ? gap : -gap - tip.offsetHeight)}px`;
}

function hideTip() {
    byId('tip').hidden = true;
}
