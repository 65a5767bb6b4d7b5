// Shows each step of a live enrolment. The reader is lent for as long as the response is being read.
"use strict";

(() => {
  const GLASS = { x: 50, y: 42, width: 100, height: 116 }; // where the outline goes, in the drawing
  const STORED = ["test", "passed", "stored"];
  const ENDED = ["idle", "passed", "stored", "refused"];
  const find = (id) => document.getElementById(id);
  const form = find("live");
  const stage = find("stage");
  const start = form.querySelector("button");
  let following = null;

  function choose(finger) {
    const drawn = form.querySelector(`[data-finger=${finger}]`);
    const isEnrolled = drawn.classList.contains("enrolled");
    for (const each of form.querySelectorAll(".finger")) each.classList.toggle("chosen", each === drawn);
    for (const { elements } of [form, find("files")]) {
      elements.finger.value = finger;
      elements.replace.disabled = !isEnrolled;
    }
    find("replacing").hidden = !isEnrolled;
  }

  function pathOf(outline) {
    const cell = Math.min(GLASS.width / outline[0].length, GLASS.height / outline.length);
    const left = GLASS.x + (GLASS.width - cell * outline[0].length) / 2;
    const top = GLASS.y + (GLASS.height - cell * outline.length) / 2;
    const runs = outline.flatMap((row, y) =>
      [...row.matchAll(/#+/g)].map((run) => {
        const width = run[0].length * cell;
        return `M${left + run.index * cell} ${top + y * cell}h${width}v${cell}h${-width}z`;
      }),
    );
    return runs.join("");
  }

  function show({ stage: name, title, advice = "", tone = "plain", taken = 0, needed = 3, quality = null, outline = [], other_page }) {
    const path = outline.length ? pathOf(outline) : "";
    const isStored = STORED.includes(name);
    const hasEnded = ENDED.includes(name);
    Object.assign(stage.dataset, { stage: name, tone });
    stage.classList.toggle("has-outline", Boolean(path));
    find("outline").setAttribute("d", path);
    find("instruction").textContent = title;
    find("advice").textContent = advice;
    find("taken").textContent = taken;
    find("needed").textContent = needed;
    stage.querySelectorAll(".arc").forEach((arc, index, arcs) => {
      arc.classList.toggle("taken", (index + 1) * needed <= taken * arcs.length);
    });
    find("quality").hidden = quality === null;
    find("quality").querySelector("meter").value = quality ?? 0;
    find("quality").querySelector("b").textContent = quality;
    find("stop").hidden = hasEnded;
    find("stop").textContent = isStored ? "Skip the test" : "Cancel";
    find("other").hidden = !other_page;
    find("other").href = other_page ?? "";
    find("finish").hidden = find("another").hidden = !(hasEnded && isStored);
    form.querySelector("fieldset").disabled = !hasEnded || isStored;
    if (isStored) form.querySelector(".chosen").classList.add("enrolled");
    if (name === "refused") start.textContent = "Start again";
    if (hasEnded) (isStored ? find("finish") : start).focus({ preventScroll: name !== "idle" });
  }

  function showEnd(problem, isRefusal) {
    const name = stage.dataset.stage;
    if (ENDED.includes(name)) return;
    if (STORED.includes(name)) {
      const taken = Number(find("taken").textContent);
      show({ stage: "stored", title: "Enrolled, but not tested", advice: problem, tone: "good", taken, needed: taken });
    } else if (name === "checking" && !isRefusal) {
      const advice = `${problem ?? ""} The finger may have been stored. See the person's page.`;
      show({ stage: "refused", title: "Interrupted", advice, tone: "bad" });
    } else if (problem) {
      show({ stage: "refused", title: "Not enrolled", advice: problem, tone: "bad" });
    } else {
      show({ stage: "idle", title: "Cancelled", advice: "Nothing was stored." });
    }
  }

  async function* linesOf(response) {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const read = () => reader.read().catch(() => ({ done: true }));
    let rest = "";
    for (let chunk = await read(); !chunk.done; chunk = await read()) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      yield* lines.map((line) => JSON.parse(line));
    }
  }

  async function enrol() {
    const body = new URLSearchParams(new FormData(form));
    following = new AbortController();
    const { signal } = following;
    show({ stage: "starting", title: "Waking the scanner" });
    find("stop").focus();
    stage.scrollIntoView({ block: "nearest" });
    try {
      for await (const step of linesOf(await send(form.getAttribute("action"), body, signal))) {
        if (step.error) throw new Error(step.error.message, { cause: step.error.code });
        show(step);
      }
      throw new Error("The connection to the console was lost.");
    } catch (error) {
      showEnd(signal.aborted ? undefined : error.message, error.cause === "cancelled");
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    enrol();
  });
  form.elements.finger.addEventListener("change", ({ target }) => choose(target.value));
  for (const drawn of form.querySelectorAll(".finger")) {
    drawn.tabIndex = -1; // the list below them is for the keyboard
    drawn.addEventListener("click", (event) => {
      event.preventDefault();
      choose(drawn.dataset.finger);
    });
  }
  find("stop").addEventListener("click", () => following.abort());
  addEventListener("pagehide", () => following?.abort());
  choose(form.elements.finger.value);
})();
