"use strict";
// Recall at the sliders' settings, from recall_scenes.py's RecallTable, and the bar of figures that shows it.

const COLUMNS = 5;
const iouText = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 3 });

// The figures by key, and by each image's position its misses and its worst IoU.
function measureRecall({ classes, sizes, objects, steps }) {
  const figures = new Map();
  const figureOf = (key, name) => {
    if (!figures.has(key)) figures.set(key, { key, name, objects: 0, found: 0 });
    return figures.get(key);
  };
  const all = figureOf("all", "All objects");
  const bySize = sizes.map((name) => figureOf(`size:${name}`, name));
  const byClass = classes.map((name) => figureOf(`class:${name}`, name));
  const images = new Map();
  for (let row = 0; row < objects.length; row += COLUMNS) {
    const position = objects[row];
    const found = passes(objects[row + 3], objects[row + 4]);
    if (!images.has(position)) images.set(position, { misses: 0, listedMisses: 0, worst: 0, shown: 0 });
    const image = images.get(position);
    if (!found) image.misses++;
    for (const figure of [all, byClass[objects[row + 1]], bySize[objects[row + 2]]]) {
      figure.objects++;
      if (found) figure.found++;
      else if (figure.key === state.missed) image.listedMisses++;
    }
  }
  for (let row = 0; row < steps.length; row += COLUMNS) {
    if (passes(steps[row + 1], steps[row + 2])) Object.assign(images.get(steps[row]), { worst: steps[row + 3], shown: steps[row + 4] });
  }
  return { figures, images };
}

function recallCaption(image) {
  if (!image) return "no objects";
  return `${image.misses ? `${withCommas(image.misses)} missed, ` : ""}worst IoU ${iouText.format(image.shown)}`;
}

// Neither 100% with a miss, nor 0% with a find.
function percentage({ found, objects }) {
  const share = (100 * found) / objects;
  return `${(found === 0 || found === objects ? share : clamp(share, 0.1, 99.9)).toFixed(1)}%`;
}

function figureButton(figure) {
  const button = html("button", { className: "figure", value: figure.key },
    html("span", {}, figure.name), " ", html("b", {}, percentage(figure)), " ",
    html("small", {}, `${withCommas(figure.found)}/${withCommas(figure.objects)}`));
  button.title = `${withCommas(figure.objects - figure.found)} missed; click to list them`;
  button.style.setProperty("--found", `${(100 * figure.found) / figure.objects}%`);
  button.setAttribute("aria-pressed", figure.key === state.missed);
  button.onclick = () => change({ missed: figure.key === state.missed ? "" : figure.key, image: "", zoom: "" }, "step");
  return button;
}

function showRecall(recall) {
  const bar = byId("recall");
  bar.hidden = !recall;
  if (!recall) return;
  const figures = [...recall.figures.values()].filter((figure) => figure.objects);
  const ofKind = (kind) => figures.filter((figure) => figure.key.startsWith(kind));
  const classes = ofKind("class:").sort((a, b) => a.found / a.objects - b.found / b.objects || b.objects - a.objects);
  const settings = `top ${withCommas(state.top)}${state.score ? `, score ≥ ${state.score}` : ""}`;
  const focused = bar.contains(document.activeElement) && document.activeElement.value;
  if (!bar.children.length) bar.append(html("div"), html("div"));
  fill(bar.children[0], [html("span", {}, `Recall at IoU 0.5, ${settings}`), ...[...ofKind("all"), ...ofKind("size:")].map(figureButton)]);
  fill(bar.children[1], [html("span", {}, "By class, worst first"), ...classes.map(figureButton)]);
  [...bar.querySelectorAll("button")].find((button) => button.value === focused)?.focus({ preventScroll: true });
}
