"use strict";
// Reads what site.py wrote: the index, and each scene's script.

const MOST_SCENES_HELD = 200;
const contents = new Map(); // by scene number: a promise of its size, marks, proposals and notes
const waiting = new Map();

function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Float32Array(bytes.buffer);
}

// Without case or accents, however they are stored.
const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("\\", "/");

// Gives each item a key for the address: its name, numbered if an earlier item has it.
function addKeys(items, nameOf) {
  const seen = new Map();
  for (const item of items) {
    const name = nameOf(item).toWellFormed?.() ?? nameOf(item);
    seen.set(name, (seen.get(name) ?? 0) + 1);
    item.key = seen.get(name) > 1 ? `${name}~${seen.get(name)}` : name;
  }
  return items;
}

function readSection(section) {
  const scenes = section.scenes.map(([number, name, image, position, caption, level, weight]) => (
    { number, name, image: image ?? "", position, caption, level, weight }
  ));
  const recall = section.recall && { ...section.recall, objects: unpack(section.recall.objects), steps: unpack(section.recall.steps) };
  return { ...section, scenes: addKeys(scenes, (scene) => scene.name), recall };
}

// Called by each scene's script.
function sceneLoaded(number, content) {
  const scores = content.scores === null ? null : unpack(content.scores);
  waiting.get(number)?.({ ...content, boxes: unpack(content.boxes), scores });
  waiting.delete(number);
}

function loadScene(number) {
  const content = contents.get(number) ?? new Promise((resolve) => {
    waiting.set(number, resolve);
    const script = html("script", { src: `gallery/${number}.js`, onload: () => script.remove() });
    const notes = [[`gallery/${number}.js is missing; keep the whole folder together`, "error"]];
    script.onerror = () => sceneLoaded(number, { size: [4, 3], marks: [], notes, boxes: "", scores: null, spots: [] });
    document.head.append(script);
  });
  // The scene that was used longest ago makes way.
  contents.delete(number);
  contents.set(number, content);
  if (contents.size > MOST_SCENES_HELD) contents.delete(contents.keys().next().value);
  return content;
}

const photoOf = (number) => `gallery/${number}.jpg`;
const thumbnailOf = (number, content) => (content.hasThumbnail ? `gallery/${number}-small.jpg` : photoOf(number));
