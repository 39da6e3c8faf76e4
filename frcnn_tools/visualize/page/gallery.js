"use strict";
// Starts the page, and redraws whatever a change of state touches.

const LIST_KEYS = ["section", "search", "order", "top", "score", "missed"];
const MARK_KEYS = ["section", "top", "score", "missed", "hide"];
let drawnState = {};

function render(typing, isSliding) {
  const differs = (keys) => keys.some((key) => state[key] !== drawnState[key]);
  if (differs(["section"])) showSection();
  showControls(typing);
  if (differs(LIST_KEYS)) {
    listScenes();
    showCount();
    showRecall(list.recall);
  }
  const chosen = list.scenes.findIndex((scene) => scene.key === state.image);
  list.selected = Math.max(0, chosen);
  // A zoom belongs to the image that it was made on.
  if (chosen < 0) state.zoom = "";
  // The sliders leave the page of thumbnails where it is, so that the new order can be seen.
  const followsSelection = differs(["section", "search", "order", "missed"]) || (differs(["image"]) && !isSliding);
  const page = followsSelection ? Math.floor(list.selected / PAGE_SIZE) : list.page;
  list.page = clamp(page, 0, Math.ceil(list.scenes.length / PAGE_SIZE) - 1);
  const scene = list.scenes[list.selected] ?? null;
  showScene(scene, scene && captionOf(scene));
  showPage(differs(MARK_KEYS));
  if (followsSelection) revealSelectedCard();
  drawnState = { ...state };
}

function change(changes, how, typing) {
  setState(changes, how);
  render(typing, "top" in changes || "score" in changes);
}

function followAddress() {
  readAddress();
  render();
}

// Called by index.js.
function startGallery(sections, style) {
  Object.assign(gallery, { sections: addKeys(sections.map(readSection), (section) => section.title), style });
  startControls();
  startGrid();
  followAddress();
  startZoom();
  startViewer();
  addEventListener("hashchange", followAddress);
}
