"use strict";
// The list of images: searching, ordering, and its pages of thumbnails.

const PAGE_SIZE = 48;
const MOST_THUMBNAIL_MARKS = 150;
const collator = new Intl.Collator(undefined, { numeric: true });
const list = { scenes: [], recall: null, selected: 0, page: 0 };

const selectedKey = () => list.scenes[list.selected]?.key ?? state.image;
const baseName = (path) => path.split(/[\\/]/).pop();
// Exporters put a long hash in each file's name, which would crowd out the rest.
const withShortHashes = (name) => name.replace(/([0-9a-f]{6})[0-9a-f]{16,}([0-9a-f]{4})/g, "$1…$2");

// The file's name, where the scene's own does not give it away, as a COCO id does not.
function fileOf(scene) {
  const file = baseName(scene.image);
  return file && ![file, file.replace(/\.[^.]*$/, "")].includes(baseName(scene.name)) ? file : "";
}

function captionOf(scene) {
  const isJudged = list.recall && !scene.weight.length;
  return [isJudged && recallCaption(list.recall.images.get(scene.position)), scene.caption].filter(Boolean).join(", ");
}

// Folders count only when a slash is typed, since all images share most of them.
function isMatch(scene, wanted) {
  scene.words ??= searchable(`${scene.name}\n${baseName(scene.image)}\n${scene.caption}`);
  return scene.words.includes(wanted) || (wanted.includes("/") && searchable(scene.image).includes(wanted));
}

function weightOf(scene) {
  if (!list.recall) return scene.weight;
  const image = list.recall.images.get(scene.position) ?? { listedMisses: 0, worst: Infinity, misses: 0 };
  return [scene.weight[0] ?? 0, -image.worst, image.listedMisses, image.misses];
}

function worstFirst(scenes) {
  const weights = new Map(scenes.map((scene) => [scene, weightOf(scene)]));
  return (a, b) => {
    const [first, second] = [weights.get(a), weights.get(b)];
    const differing = first.findIndex((value, index) => value !== second[index]);
    return differing < 0 ? a.position - b.position : second[differing] - first[differing];
  };
}

function listScenes() {
  const { scenes, recall } = state.section;
  const wanted = searchable(state.search.trim());
  list.recall = recall && measureRecall(recall);
  list.scenes = scenes.filter((scene) => (
    (!wanted || isMatch(scene, wanted)) && (!state.missed || list.recall.images.get(scene.position)?.listedMisses)
  ));
  const orders = { file: (a, b) => a.position - b.position, name: (a, b) => collator.compare(a.name, b.name) };
  list.scenes.sort(orders[state.order] ?? worstFirst(list.scenes));
}

function showCount() {
  const { scenes, total, worstFirst: isRanked } = state.section;
  const parts = [`Showing ${withCommas(scenes.length)} of ${counted(total, "image")}`];
  if (scenes.length < total) parts[0] += ` (the ${isRanked ? "worst" : "first"}; --limit shows more)`;
  if (state.missed) {
    const withMisses = [...list.recall.images.values()].filter((image) => image.listedMisses).length;
    const here = scenes.filter((scene) => list.recall.images.get(scene.position)?.listedMisses).length;
    const what = state.missed === "all" ? "" : `${state.missed.replace(/^\w+:/, "")} `;
    parts.push(`${here < withMisses ? `${withCommas(here)} of the ` : ""}${withCommas(withMisses)} with ${what}misses`);
  }
  if (state.search.trim()) parts.push(`${withCommas(list.scenes.length)} matching`);
  byId("count").textContent = parts.join(", ");
}

function makeCard(scene) {
  const file = fileOf(scene);
  const onclick = () => select(list.scenes.indexOf(scene), "step");
  return html("button", { className: `card ${scene.level}`, title: scene.image || scene.name, scene, onclick },
    svg("svg"), html("span", {}, withShortHashes(scene.name)), ...(file ? [html("em", {}, withShortHashes(file))] : []), html("small"));
}

// A card's picture is loaded, or brought up to date, only when it is in view or nearly so.
const cardWatcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    target.isInView = isIntersecting;
    drawCard(target);
  }
}, { root: byId("grid"), rootMargin: "100px" });

async function drawCard(card) {
  if (!card.isInView || card.isDrawn) return;
  card.isDrawn = true;
  const content = await loadScene(card.scene.number);
  const picture = card.firstChild;
  if (!picture.children.length) {
    picture.setAttribute("viewBox", `0 0 ${content.size.join(" ")}`);
    picture.append(photoElement(thumbnailOf(card.scene.number, content), content.size), svg("g"));
  }
  // At this size, the matches would only hide which objects were missed.
  const marks = visibleMarks(content, MOST_THUMBNAIL_MARKS).filter((mark) => mark.layer !== "match");
  fill(picture.lastChild, marks.slice(0, MOST_THUMBNAIL_MARKS).reverse().map((mark) => outline(mark, content.size, 0.6)));
}

// Keeps the cards that stay, so that dragging a slider does not flicker.
function showPage(marksChanged) {
  const grid = byId("grid");
  const earlier = new Map([...grid.children].map((card) => [card.scene, card]));
  const cards = list.scenes.slice(list.page * PAGE_SIZE, (list.page + 1) * PAGE_SIZE).map((scene) => earlier.get(scene) ?? makeCard(scene));
  if (cards.length !== grid.children.length || cards.some((card, index) => card !== grid.children[index])) {
    fill(grid, cards);
    grid.scrollTo(0, 0);
    cardWatcher.disconnect();
    for (const card of cards) cardWatcher.observe(card);
  }
  for (const card of cards) {
    card.setAttribute("aria-current", card.scene === list.scenes[list.selected]);
    card.lastChild.textContent = captionOf(card.scene);
    if (marksChanged) card.isDrawn = false;
    drawCard(card);
  }
  const pages = Math.ceil(list.scenes.length / PAGE_SIZE);
  byId("pager").hidden = pages < 2;
  byId("page").textContent = `${list.page + 1} / ${pages}`;
  byId("previous-page").disabled = list.page === 0;
  byId("next-page").disabled = list.page >= pages - 1;
  byId("previous").disabled = list.selected === 0;
  byId("next").disabled = list.selected >= list.scenes.length - 1;
}

// Scrolls the grid alone: scrollIntoView would move a phone's whole page.
function revealSelectedCard() {
  const grid = byId("grid");
  const card = grid.querySelector("[aria-current=true]")?.getBoundingClientRect();
  if (!card) return;
  const frame = grid.getBoundingClientRect();
  const shift = (start, end) => Math.min(Math.max(0, card[end] - frame[end] + 4), card[start] - frame[start] - 4);
  grid.scrollBy(shift("left", "right"), shift("top", "bottom"));
}

function select(index, how) {
  const scene = list.scenes[clamp(index, 0, list.scenes.length - 1)];
  if (scene) change({ image: scene.key, zoom: scene === shown.scene ? state.zoom : "" }, how);
}

// The picture may be out of sight on a phone.
function turnPage(by) {
  select((list.page + by) * PAGE_SIZE, "step");
  byId("title").scrollIntoView({ block: "nearest" });
}

function startGrid() {
  byId("previous").onclick = () => select(list.selected - 1, "step");
  byId("next").onclick = () => select(list.selected + 1, "step");
  byId("previous-page").onclick = () => turnPage(-1);
  byId("next-page").onclick = () => turnPage(1);
}
