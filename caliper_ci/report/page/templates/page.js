"use strict";
// A pull request's text is only ever read and written as textContent.
const element = (id) => document.getElementById(id);

function shuffled(items) {
  const keyed = items.map((item) => [Math.random(), item]);
  return keyed.sort((one, other) => one[0] - other[0]).map(([, item]) => item);
}

const allPairs = [...document.querySelectorAll(".pair")].map((pair) => {
  const [prompt, ...answers] = pair.children;
  const [a, b] = shuffled(answers).map((answer) => ({ arm: answer.dataset.arm, text: answer.textContent }));
  return { ...pair.dataset, prompt: prompt.textContent, a, b };
});
const pairs = shuffled(allPairs.filter(({ a, b }) => a.text !== b.text));
const identical = allPairs.length - pairs.length;
const picks = [];

function tally() {
  const counts = new Map();
  for (const { better } of picks) counts.set(better, (counts.get(better) ?? 0) + 1);
  return [...counts].map(([arm, count]) => `${arm ?? "no difference"} ${count}`).join(", ");
}

function showPair() {
  const pair = pairs[picks.length];
  const done = picks.length ? `Done. You picked: ${tally()}.` : "There is nothing to pick from.";
  const leftOut = identical ? ` Left out, as both answers are the same: ${identical}.` : "";
  element("progress").textContent = (pair ? `Pair ${picks.length + 1} of ${pairs.length}.` : done) + leftOut;
  element("question").hidden = !pair;
  element("undo").disabled = element("export").disabled = !picks.length;
  if (!pair) return;
  element("prompt").textContent = pair.prompt;
  element("answer-a").textContent = pair.a.text;
  element("answer-b").textContent = pair.b.text;
}

function pick(side) {
  const pair = pairs[picks.length];
  const { suite, task, attempt, a, b } = pair;
  picks.push({ suite, task, attempt: Number(attempt), a: a.arm, b: b.arm, better: side && pair[side].arm });
  showPair();
}

function exportPicks() {
  const record = { format: 1, protocol_hash: document.body.dataset.protocol, pairs: pairs.length, identical, picks };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(record, null, 2)], { type: "application/json" }));
  link.download = "picks.json";
  link.click();
}

function followAddress() {
  const blind = location.hash === "#blind";
  element("blind").hidden = !blind;
  element("results").hidden = blind;
  const target = element(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}

element("pick-a").onclick = () => pick("a");
element("pick-b").onclick = () => pick("b");
element("pick-tie").onclick = () => pick(null);
element("undo").onclick = () => {
  picks.pop();
  showPair();
};
element("export").onclick = exportPicks;
addEventListener("hashchange", followAddress);
followAddress();
showPair();
