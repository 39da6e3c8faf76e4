"use strict";
// Zooms and pans the stage, by wheel, drag, pinch and buttons. A view is a point of the image, and a scale.

const ZOOM_STEP = 1.6;
const LARGEST_SCALE = 24;
const DRAG_FROM_PIXELS = 4;
const pointers = new Map(); // by id: where each finger or button was last

const stageExtent = () => [0, 0, byId("stage").clientWidth, byId("stage").clientHeight];

function fittedScale() {
  const [, , width, height] = stageExtent();
  return Math.min(width / shown.size[0], height / shown.size[1]);
}

// The view kept within bounds: no smaller than the fitted image or its own pixels, and never off the image.
function boundedView([x, y, scale]) {
  const fitted = fittedScale();
  const bounded = clamp(scale, Math.min(fitted, 1), Math.max(fitted, LARGEST_SCALE));
  const middle = (value, side, room) => (side * bounded <= room ? side / 2 : clamp(value, room / bounded / 2, side - room / bounded / 2));
  const [, , width, height] = stageExtent();
  return [middle(x, shown.size[0], width), middle(y, shown.size[1], height), bounded];
}

function currentView() {
  const view = state.zoom.split(" ").map(Number);
  return boundedView(view.length === 3 && view.every(Number.isFinite) ? view : [0, 0, fittedScale()]);
}

// Where the image's origin lies on the stage, and the scale.
function transformOf([x, y, scale]) {
  const [, , width, height] = stageExtent();
  return [width / 2 - x * scale, height / 2 - y * scale, scale];
}

function setView(view, how = "soon") {
  const [x, y, scale] = boundedView(view);
  const isFitted = Math.abs(scale / fittedScale() - 1) < 0.01;
  setState({ image: shown.scene?.key ?? "", zoom: isFitted ? "" : `${x.toFixed(2)} ${y.toFixed(2)} ${Number(scale.toPrecision(4))}` }, how);
  showView();
}

// Moves the point of the image that is at `from` on the stage to `to`, and multiplies the scale by `factor`.
function moveView(from, to, factor) {
  const view = currentView();
  const [left, top, before] = transformOf(view);
  const [, , scale] = boundedView([0, 0, before * factor]);
  const [, , width, height] = stageExtent();
  setView([(from[0] - left) / before + (width / 2 - to[0]) / scale, (from[1] - top) / before + (height / 2 - to[1]) / scale, scale]);
}

function zoomTo(scale) {
  const [x, y] = currentView();
  setView([x, y, scale], "now");
}

const zoomBy = (factor) => zoomTo(currentView()[2] * factor);

// Leaves room round the box, to show what it is on.
function zoomToExtent([left, top, right, bottom]) {
  const [, , width, height] = stageExtent();
  const scale = Math.min(width / (right - left), height / (bottom - top)) / 2.5;
  setView([(left + right) / 2, (top + bottom) / 2, Math.max(fittedScale(), Math.min(scale, LARGEST_SCALE / 3))], "now");
}

function onStage(event) {
  const { left, top } = byId("stage").getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

// The middle of the fingers, and how far apart they are.
function grip() {
  const [first, second = first] = pointers.values();
  return { middle: [(first[0] + second[0]) / 2, (first[1] + second[1]) / 2], span: Math.hypot(first[0] - second[0], first[1] - second[1]) };
}

function startZoom() {
  const stage = byId("stage");
  let isDragging = false;
  stage.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    stage.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, onStage(event));
    isDragging = pointers.size > 1;
  });
  stage.addEventListener("pointermove", (event) => {
    const [last, point] = [pointers.get(event.pointerId), onStage(event)];
    isDragging ||= Boolean(last) && Math.hypot(point[0] - last[0], point[1] - last[1]) >= DRAG_FROM_PIXELS;
    if (!last || !isDragging) return;
    const before = grip();
    pointers.set(event.pointerId, point);
    const after = grip();
    moveView(before.middle, after.middle, before.span && after.span ? after.span / before.span : 1);
  });
  for (const type of ["pointerup", "pointercancel"]) stage.addEventListener(type, (event) => pointers.delete(event.pointerId));
  stage.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A trackpad's pinch arrives as a wheel with Ctrl, in much smaller amounts.
    const pixels = event.deltaY * (event.deltaMode ? 33 : 1) * (event.ctrlKey ? 4 : 1);
    moveView(onStage(event), onStage(event), ZOOM_STEP ** clamp(-pixels / 150, -1, 1));
  }, { passive: false });
  stage.ondblclick = (event) => (state.zoom ? zoomTo(fittedScale()) : moveView(onStage(event), onStage(event), 3));
  byId("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
  byId("zoom-fit").onclick = () => zoomTo(fittedScale());
  byId("zoom-pixels").onclick = () => zoomTo(1);
  new ResizeObserver(showView).observe(stage);
}
