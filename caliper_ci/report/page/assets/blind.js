// The blind picks: offers the pairs in random order, and exports what the reader chose.
whenParsed(() => {
  function shuffled(items) {
    const keyed = items.map((item) => [Math.random(), item]);
    return keyed.sort((one, other) => one[0] - other[0]).map(([, item]) => item);
  }

  const allPairs = [...element("pairs").children].map((pair) => {
    const [prompt, ...answers] = pair.children;
    const [a, b] = shuffled(answers).map((answer) => ({ arm: answer.dataset.arm, text: answer.textContent }));
    return { ...pair.dataset, prompt: prompt.textContent, a, b };
  });
  const pairs = shuffled(allPairs.filter(({ a, b }) => a.text !== b.text));
  const identical = allPairs.length - pairs.length;
  const picks = [];

  function progress() {
    if (picks.length < pairs.length) return `Pair ${picks.length + 1} of ${pairs.length}.`;
    if (!picks.length) return "There is nothing to pick from.";
    const counts = new Map();
    for (const { better } of picks) counts.set(better, (counts.get(better) ?? 0) + 1);
    return `Done. You picked: ${[...counts].map(([arm, n]) => `${arm ?? "no difference"} ${n}`).join(", ")}.`;
  }

  function showPair() {
    const pair = pairs[picks.length];
    const focused = document.activeElement;
    const leftOut = identical ? ` Left out, as both answers are the same: ${identical}.` : "";
    element("progress").textContent = progress() + leftOut;
    element("question").hidden = !pair;
    for (const id of ["pick-a", "pick-tie", "pick-b"]) element(id).disabled = !pair;
    element("undo").disabled = element("export").disabled = !picks.length;
    if (focused?.disabled) element("progress").focus();
    element("prompt").textContent = pair?.prompt ?? "";
    element("answer-a").textContent = pair?.a.text ?? "";
    element("answer-b").textContent = pair?.b.text ?? "";
  }

  function pick(side) {
    const pair = pairs[picks.length];
    const { suite, task, attempt, a, b } = pair;
    picks.push({ suite, task, attempt: Number(attempt), a: a.arm, b: b.arm, better: side && pair[side].arm });
    showPair();
    scrollTo(0, 0);
  }

  function undo() {
    picks.pop();
    showPair();
  }

  function exportPicks() {
    const hash = element("blind").dataset.protocol;
    const record = { format: 1, protocol_hash: hash, pairs: pairs.length, identical, picks };
    const link = document.createElement("a");
    const file = new Blob([JSON.stringify(record, null, 2)], { type: "application/json" });
    link.href = URL.createObjectURL(file);
    link.download = "picks.json";
    link.click();
  }

  const actions = {
    "pick-a": () => pick("a"),
    "pick-tie": () => pick(null),
    "pick-b": () => pick("b"),
    undo,
    export: exportPicks,
  };
  // The second click of a double click would judge a pair that nobody has read. Not every browser counts
  // taps as it counts clicks, so those are timed.
  const DOUBLE_TAP_MS = 400;
  let press = { isTap: false, time: 0 };
  addEventListener("pointerdown", ({ pointerType }) => {
    const time = Date.now();
    press = { isTap: pointerType === "touch", time, isQuick: time - press.time < DOUBLE_TAP_MS };
  });

  function isSecondClick({ detail }) {
    if (detail === 0) return false; // a key pressed the button
    return press.isTap ? press.isQuick : detail > 1;
  }

  const buttonOfKey = new Map();
  for (const [id, act] of Object.entries(actions)) {
    element(id).onclick = (event) => {
      if (!isSecondClick(event)) act();
    };
    buttonOfKey.set(element(id).getAttribute("aria-keyshortcuts"), element(id));
  }
  addEventListener("keydown", (event) => {
    if (document.documentElement.dataset.view !== "blind" || !isPlainKey(event)) return;
    // Held down, Enter would press the focused button again and again.
    if (event.repeat && event.key === "Enter") event.preventDefault();
    if (!event.repeat) buttonOfKey.get(event.key.toUpperCase())?.click();
  });
  showPair();
});
