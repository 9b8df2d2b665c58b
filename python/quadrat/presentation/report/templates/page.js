"use strict";

const MORE_ROWS = 100;
const byText = new Intl.Collator("en", { numeric: true }).compare;
const byNumber = (a, b) => {
  const [x, y] = [a, b].map((text) => Number(text.replace("∞", "Infinity")));
  return (x > y) - (x < y);
};

function enliven(box) {
  const body = box.querySelector("tbody");
  const filter = box.querySelector("input");
  const more = box.querySelector(".more");
  const headings = [...box.querySelectorAll("th")];
  const original = [...body.rows, ...box.querySelector("template").content.children];
  let rows = original;
  let limit = Number(box.dataset.first);

  function show() {
    const words = (filter?.value ?? "").toLowerCase().split(/\s+/);
    const matching = rows.filter((row) => {
      const text = Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    body.replaceChildren(...matching.slice(0, limit));
    if (more) {
      more.hidden = matching.length <= limit;
      const count = `${body.rows.length} of ${matching.length.toLocaleString("en")}`;
      box.querySelector(".count span").textContent = `${count} ${filter.value ? "matching " : ""}rows.`;
    }
  }

  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = direction > 0 ? "ascending" : "descending";
      const compare = heading.classList.contains("n") ? byNumber : byText;
      // Empty cells go last in either direction.
      rows = original
        .map((row) => [row.cells[column].textContent, row])
        .sort(([a], [b]) => (a === "") - (b === "") || direction * compare(a, b))
        .map(([, row]) => row);
      show();
    });
  });
  filter?.addEventListener("input", show);
  more?.addEventListener("click", () => {
    limit = 2 * limit + MORE_ROWS;
    show();
  });
}

// Pointing at a species picks out its edges in every network; pointing at an edge, that pair's.
function followPointer(networks) {
  const tip = document.getElementById("tip");
  const marks = Array.from(networks.querySelectorAll("[data-nodes]"), (mark) => [mark, mark.dataset.nodes.split(" ")]);

  function point(target) {
    const chosen = target?.dataset.nodes?.split(" ");
    tip.hidden = !chosen;
    tip.textContent = chosen ? target.dataset.tip : "";
    networks.classList.toggle("pointed", Boolean(chosen));
    for (const [mark, nodes] of chosen ? marks : []) {
      const shared = nodes.filter((node) => chosen.includes(node)).length;
      mark.classList.toggle("near", shared === Math.min(nodes.length, chosen.length));
    }
  }

  networks.addEventListener("pointerover", (event) => point(event.target));
  networks.addEventListener("pointerleave", () => point(null));
  networks.addEventListener("pointermove", (event) => {
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
}

document.querySelectorAll(".table").forEach(enliven);
document.querySelectorAll(".networks").forEach(followPointer);
