"use strict";
// Chooses a scene's marks for the sliders and switches, and makes their shapes.

const MOST_LABELS = 150;
const MOST_LABELS_TRIED = 1000;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 12px system-ui, sans-serif";

const layerOf = (mark) => gallery.style.layers[mark.layer];

function keptProposals({ boxes, scores }) {
  let kept = 0;
  while (4 * kept < boxes.length && passes(kept + 1, scores ? scores[kept] : Infinity)) kept++;
  return kept;
}

function proposalMark({ boxes, scores, spots }, index) {
  const mark = { layer: "proposal", box: [...boxes.subarray(4 * index, 4 * index + 4)], order: index, spot: spots[index] };
  if (!scores) return { ...mark, label: `#${index + 1}`, title: `rank ${index + 1}` };
  const score = scores[index];
  const faint = score < gallery.style.faintBelow * scores[0];
  return { ...mark, faint, label: faint ? "" : score.toFixed(score < 0.01 ? 3 : 2), title: `rank ${index + 1}, score ${score.toFixed(3)}` };
}

// The most important first. While a recall figure's misses are listed, the other misses step back.
function visibleMarks(content, mostProposals = Infinity) {
  const kept = keptProposals(content);
  const isAside = (mark) => mark.layer === "miss" && !["", "all", ...mark.groups].includes(state.missed);
  const hidden = new Set(state.hide.split(" "));
  const marks = content.marks
    .filter((mark) => !hidden.has(mark.layer) && (mark.since ?? 0) <= kept && kept < (mark.until ?? Infinity))
    .map((mark) => (isAside(mark) ? { ...mark, faint: true } : mark));
  for (let index = 0; !hidden.has("proposal") && index < Math.min(kept, mostProposals); index++) marks.push(proposalMark(content, index));
  const layers = Object.keys(gallery.style.layers);
  return marks.sort((a, b) => (
    layers.indexOf(b.layer) - layers.indexOf(a.layer) || (a.faint ?? false) - (b.faint ?? false) || (a.order ?? 0) - (b.order ?? 0)
  ));
}

// Left, top, right and bottom. A box that lies outside the image is drawn at its edge.
function extentOf({ box: [x1, y1, x2, y2] }, [width, height]) {
  return [clamp(x1, 0, width - 1), clamp(y1, 0, height - 1), clamp(x2 + 1, 1, width), clamp(y2 + 1, 1, height)];
}

const lineWidth = (mark) => (mark.faint ? 1 : layerOf(mark).width);

function rectangleOf(mark, size, attributes) {
  const [left, top, right, bottom] = extentOf(mark, size);
  return svg("rect", { x: left, y: top, width: right - left, height: bottom - top, ...attributes });
}

function outline(mark, size, scale = 1) {
  const { color, dashed, opacity } = layerOf(mark);
  return rectangleOf(mark, size, {
    class: dashed ? "mark dashed" : "mark",
    stroke: color,
    "stroke-width": scale * lineWidth(mark),
    "stroke-opacity": opacity,
    "data-layer": mark.layer,
  });
}

// A dark edge keeps the line visible on any photo.
function edgedOutline(mark, size) {
  if (lineWidth(mark) === 1) return [outline(mark, size)];
  return [rectangleOf(mark, size, { class: "edge", "stroke-width": lineWidth(mark) + 2 }), outline(mark, size)];
}

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

// Each label is at the spot that placement.py chose, on the part of its box that is in view. At this zoom it may have
// no room there, and is then left out. `onScreen` gives a mark's extent on the stage.
function labelsOf(marks, onScreen, stage) {
  const { labelHeight, longestLabel, smallBox, usualSpot } = gallery.style;
  const inView = marks.map((mark) => [mark, onScreen(mark)]).filter(([, box]) => overlap(box, stage));
  const isSmall = ([left, top, right, bottom]) => Math.min(right - left, bottom - top) < smallBox * labelHeight;
  const taken = inView.filter(([mark, box]) => layerOf(mark).urgent && isSmall(box)).map(([, box]) => box);
  const labels = [];
  for (const [mark, box] of inView.filter(([each]) => each.label).slice(0, MOST_LABELS_TRIED)) {
    const text = [...mark.label].slice(0, longestLabel).join("");
    const length = Math.ceil(ruler.measureText(text).width) + 8;
    const [boxX, boxY, labelX, labelY] = mark.spot ?? usualSpot;
    const x = clamp(box[2 * boxX] - labelX * length, 0, stage[2] - length);
    const y = clamp(box[2 * boxY + 1] - labelY * labelHeight, 0, stage[3] - labelHeight);
    const area = [x + 1, y + 1, x + length - 1, y + labelHeight - 1];
    // The most important label always shows, unless it would hide its own box.
    if (labels.length ? taken.some((other) => overlap(area, other)) : isSmall(box) && overlap(area, box)) continue;
    taken.push(area);
    labels.push(svg("g", { class: "label", transform: `translate(${x} ${y})` },
      svg("rect", { width: length, height: labelHeight, rx: 2, fill: layerOf(mark).color }),
      svg("text", { x: 4, y: labelHeight - 4 }, text)));
    if (labels.length === MOST_LABELS) break;
  }
  return labels;
}

const photoElement = (href, [width, height]) => svg("image", { href, width, height, preserveAspectRatio: "none" });

function swatchOf(name) {
  const { color, dashed } = gallery.style.layers[name];
  const swatch = html("span", { className: dashed ? "swatch dashed" : "swatch" });
  swatch.style.color = color;
  return swatch;
}
