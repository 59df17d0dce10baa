// Narrows the list of tasks to those that hold every word typed, and have the status chosen.
whenParsed(() => {
  const [text, status] = [element("filter-text"), element("filter-status")];
  if (!text) return; // the run has no tasks
  const folded = (words) => words.normalize("NFKC").toLowerCase();
  const groups = [...element("rows").children].map((group) => ({
    group,
    rows: [...group.children].map((row) => ({
      row,
      words: folded(`${row.querySelector(".name").textContent} ${row.dataset.status}`),
    })),
  }));
  const total = groups.reduce((sum, { rows }) => sum + rows.length, 0);

  function applyFilter() {
    const wanted = folded(text.value).split(/\s+/);
    let found = 0;
    for (const { group, rows } of groups) {
      const foundBefore = found;
      for (const { row, words } of rows) {
        const hasStatus = !status.value || row.dataset.status === status.value;
        const matches = hasStatus && wanted.every((word) => words.includes(word));
        row.toggleAttribute("hidden", !matches);
        if (matches) found += 1;
      }
      group.toggleAttribute("hidden", found === foundBefore);
    }
    const counts = [found, total].map((count) => count.toLocaleString("en"));
    element("filter-count").textContent = `${counts.join(" of ")} shown`;
  }

  text.oninput = status.onchange = applyFilter;
  for (const count of document.querySelectorAll(".counts a")) {
    count.onclick = () => {
      text.value = "";
      status.value = count.dataset.status;
      applyFilter();
    };
  }
  addEventListener("keydown", (event) => {
    const isInResults = document.documentElement.dataset.view === "results";
    if (event.key !== "/" || !isPlainKey(event) || !isInResults || event.target === text) return;
    event.preventDefault();
    element("tasks").scrollIntoView();
    text.focus();
  });
  applyFilter();
});
