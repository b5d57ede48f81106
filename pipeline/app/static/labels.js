// The labels: the server's, with this tab's unsaved changes on top. A change is {remove, add}, so tabs
// never overwrite each other. It waits in the outbox, which outlives a reload, until the server has it.

import { problem } from "./page.js";
import { get, send } from "./server.js";

const RETRY_MS = 2000;
const outbox = JSON.parse(sessionStorage.outbox ?? "[]");
const history = [];
let saved = { version: null, labels: [] };
let sending = false;
let changes = 0;

export const labels = Object.assign(new EventTarget(), { all: [], unsaved: 0, canUndo: false });
export const labelKey = (label) => label && JSON.stringify([label.video, label.start, label.end, label.text, label.accepted]);

function announce() {
  sessionStorage.outbox = JSON.stringify(outbox);
  labels.all = saved.labels;
  for (const { remove, add } of outbox) {
    const gone = [labelKey(remove), labelKey(add)];
    labels.all = labels.all.filter((label) => !gone.includes(labelKey(label))).concat(add ?? []);
  }
  Object.assign(labels, { unsaved: outbox.length, canUndo: history.length > 0 });
  labels.dispatchEvent(new Event("change"));
}

async function flush() {
  if (sending) return;
  sending = true;
  while (outbox.length) {
    try {
      saved = await (await send("POST", "labels", outbox[0])).json();
      problem("saving", "");
    } catch (error) {
      const hopeless = [400, 404, 422].includes(error.status);
      problem("saving", `${hopeless ? "Not saved." : "Not saved yet: keep this tab open."} ${error.message}`);
      if (!hopeless) {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        continue;
      }
    }
    outbox.shift();
    announce();
  }
  sending = false;
}

function submit(change) {
  changes += 1;
  outbox.push(change);
  announce();
  flush();
}

export function changeLabel(remove, add) {
  if (labelKey(remove) === labelKey(add)) return;
  history.push({ remove, add });
  submit({ remove, add });
}

/** Reverse the last change. `prepare` sees the reversal before it is announced. */
export function undo(prepare) {
  if (!history.length) return;
  const { remove: add, add: remove } = history.pop();
  prepare(remove, add);
  submit({ remove, add });
}

/** Read the labels again if their file has changed, as by another tab or a spreadsheet. */
export async function syncLabels(version) {
  if (sending || version === saved.version) return;
  const before = changes;
  try {
    const loaded = await get("labels");
    if (before !== changes) return;
    saved = loaded;
    problem("labels", "");
  } catch (error) {
    if (error.status) saved.version = version;
    problem("labels", error.message);
  }
  announce();
  flush();
}

/** Return the label that stands for a moment: one with its sentence, over much the same time. */
export function nearestLabel({ video, start, end, text }, among = labels.all) {
  const shared = (label) => Math.min(end, label.end) - Math.max(start, label.start);
  const stands = (label) => {
    const lengths = [end - start, label.end - label.start]; // an accepted one may have been trimmed hard
    return shared(label) >= (label.accepted ? Math.min(...lengths) : Math.max(...lengths)) / 2;
  };
  const near = among.filter((label) => label.video === video.id && label.text === text && stands(label));
  return near.sort((a, b) => shared(b) - shared(a))[0] ?? null;
}

const DOUBTS = { weak: "Weak match", poor: "Poor match" };

export const statusOf = ({ label, verdict }) => (label ? (label.accepted ? "Accepted" : "Rejected") : (DOUBTS[verdict] ?? ""));

addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());
