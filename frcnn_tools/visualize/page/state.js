"use strict";
// What the user has chosen, and its copy in the address, so that a link, a reload and Back all give the same view.

const gallery = { sections: [], style: null };
const state = { section: null };
// Browsers refuse a page that rewrites its address many times a second.
const ADDRESS_DELAY = 250;
let addressTimer = null;

function defaultsOf(section) {
  return {
    image: "", // a scene's key; without one, the first of the list is shown
    search: "",
    order: section.worstFirst ? "worst" : "file",
    top: section.top,
    score: section.minScore,
    missed: "", // the recall figure whose misses are listed
    hide: section.hidden.join(" "), // layers, and "labels"
    zoom: "", // the x and y in the middle, and the scale; without them, the image is fitted
  };
}

const isHidden = (name) => state.hide.split(" ").includes(name);

// Makes whatever was typed, in a field or in the address, a value that the section can show.
function mendState() {
  const { section } = state;
  const defaults = defaultsOf(section);
  const number = (name) => (state[name] !== "" && Number.isFinite(Number(state[name])) ? Number(state[name]) : defaults[name]);
  state.top = clamp(Math.round(number("top")), 1, Math.max(1, section.mostProposals));
  if (!section.mostProposals) state.top = defaults.top;
  state.score = Math.max(0, number("score"));
  if (!["file", "name"].includes(state.order)) state.order = defaults.order;
  if (!section.recall) state.missed = "";
}

function readAddress() {
  clearTimeout(addressTimer);
  const given = new URLSearchParams(location.hash.slice(1));
  state.section = gallery.sections.find((section) => section.key === given.get("tab")) ?? gallery.sections[0];
  for (const [name, value] of Object.entries(defaultsOf(state.section))) state[name] = given.get(name) ?? value;
  mendState();
}

function address() {
  const chosen = new URLSearchParams(state.section === gallery.sections[0] ? {} : { tab: state.section.key });
  for (const [name, value] of Object.entries(defaultsOf(state.section))) {
    if (state[name] !== value) chosen.set(name, state[name]);
  }
  return `#${chosen}`;
}

function writeAddress() {
  clearTimeout(addressTimer);
  if (address() !== (location.hash || "#")) history.replaceState(null, "", address());
}

// `how` is "step" for a change that Back undoes, "now" for one that only amends the address, and "soon" for one of
// many in quick succession.
function setState(changes, how) {
  if (how === "step") writeAddress();
  Object.assign(state, changes);
  mendState();
  clearTimeout(addressTimer);
  if (how === "soon") addressTimer = setTimeout(writeAddress, ADDRESS_DELAY);
  else if (how === "now") writeAddress();
  else if (address() !== (location.hash || "#")) history.pushState(null, "", address());
}

// Whether the sliders let a proposal through. Scores are float32, so the threshold must be too.
const passes = (rank, score) => rank <= state.top && (!state.score || score >= Math.fround(state.score));
