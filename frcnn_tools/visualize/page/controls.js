"use strict";
// The tabs, notes, sliders, switches, search box and keys.

const SCORE_STOPS = [0, 0.001, 0.002, 0.005, ...Array.from({ length: 100 }, (_, index) => (index + 1) / 100)];

// Every number up to 10, and then ever longer steps, so that 3 is as easy to hit as 300.
function topStops(most) {
  const stops = [1, 2, 3, 4, 5, 6, 7, 8, 9];
  for (let power = 10; power < most; power *= 10) stops.push(...[1, 1.5, 2, 2.5, 3, 4, 5, 7.5].map((factor) => factor * power));
  return [...stops.filter((stop) => stop < most), most];
}

const stopsOf = (name) => (name === "top" ? topStops(state.section.mostProposals) : SCORE_STOPS);

function noteElement([text, level, details]) {
  if (!details.length) return html("p", { className: `note ${level}` }, text);
  return html("details", { className: `note ${level}` }, html("summary", {}, text), html("ul", {}, ...details.map((line) => html("li", {}, line))));
}

function switchElement(name, ...title) {
  const onchange = (event) => {
    const others = state.hide.split(" ").filter((each) => each && each !== name);
    change({ hide: [...others, ...(event.target.checked ? [] : [name])].join(" ") }, "now");
  };
  return html("label", {}, html("input", { type: "checkbox", name, onchange }), ...title);
}

// What differs from tab to tab.
function showSection() {
  const { section } = state;
  for (const tab of byId("sections").children) tab.setAttribute("aria-current", tab.section === section);
  fill(byId("notes"), section.notes.map(noteElement));
  byId("sliders").hidden = !section.mostProposals;
  byId("score-control").hidden = !section.hasScores;
  byId("top").max = section.mostProposals;
  Object.assign(byId("order").options[0], { hidden: !section.worstFirst, textContent: section.worstFirst });
  const layers = [...section.layers].reverse().map((name) => switchElement(name, swatchOf(name), gallery.style.layers[name].title));
  fill(byId("layers"), [...layers, switchElement("labels", "labels")]);
}

// `typing` is a field to leave alone.
function showControls(typing) {
  for (const name of ["top", "score", "search", "order"]) {
    if (byId(name) !== typing) byId(name).value = state[name];
  }
  for (const name of ["top", "score"]) {
    const [slider, stops] = [byId(`${name}-slider`), stopsOf(name)];
    slider.max = stops.length - 1;
    slider.value = stops.findLastIndex((stop) => stop <= state[name]);
    slider.setAttribute("aria-valuetext", state[name]);
  }
  for (const box of byId("layers").querySelectorAll("input")) box.checked = !isHidden(box.name);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const movesSlider = event.target.type === "range" && /^(Arrow|Page|Home|End)/.test(event.key);
  if (movesSlider || event.target.matches("select, [type=search], [type=number]")) {
    if (event.key === "Escape" && event.target === byId("search")) change({ search: "", image: selectedKey() }, "now");
    if (event.key === "Escape" || event.key === "Enter") event.target.blur();
    return;
  }
  const cards = [...byId("grid").children];
  const inRow = cards.filter((card) => card.offsetTop === cards[0].offsetTop).length;
  const move = (by) => () => select(list.selected + by, event.repeat ? "soon" : "step");
  const press = (id) => () => byId(id).click();
  const action = {
    ArrowLeft: move(-1),
    ArrowRight: move(1),
    ArrowUp: move(-inRow),
    ArrowDown: move(inRow),
    PageUp: move(-PAGE_SIZE),
    PageDown: move(PAGE_SIZE),
    Home: move(-Infinity),
    End: move(Infinity),
    "/": () => byId("search").focus(),
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    "-": press("zoom-out"),
    0: press("zoom-fit"),
    1: press("zoom-pixels"),
    l: () => byId("layers").querySelector("[name=labels]").click(),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function startControls() {
  fill(byId("sections"), gallery.sections.map((section) => (
    html("button", { section, onclick: () => change({ section, ...defaultsOf(section) }, "step") }, section.title)
  )));
  for (const name of ["top", "score"]) {
    const [field, slider] = [byId(name), byId(`${name}-slider`)];
    // The image stays, though its place in the order may change.
    const set = (value, how, typing) => change({ [name]: value, image: selectedKey() }, how, typing);
    slider.oninput = () => set(stopsOf(name)[slider.value], "soon");
    slider.onchange = writeAddress;
    field.oninput = () => field.value === "" || set(field.value, "now", field);
    field.onblur = () => showControls();
  }
  const search = byId("search");
  // Starting a search is a step of its own, and each further letter amends it.
  search.oninput = () => change({ search: search.value }, state.search ? "now" : "step", search);
  byId("order").onchange = () => change({ order: byId("order").value, image: "", zoom: "" }, "step");
  addEventListener("keydown", onKey);
}
