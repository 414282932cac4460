const { slices, findings } = JSON.parse(document.getElementById("study").textContent); // from the feet up
const [axial, coronal, position] = ["axial", "coronal", "position"].map((id) => document.getElementById(id));
const STEPS = { ArrowUp: 1, ArrowLeft: 1, ArrowDown: -1, ArrowRight: -1, PageUp: 10, PageDown: -10 };
const WHEEL_PIXELS = 30; // a touchpad sends many small steps where a wheel sends one
let wheeled = 0;

function show(place) {
  position.value = place; // which keeps it within the study
  const slice = slices[position.valueAsNumber];
  axial.querySelector(".grey").setAttribute("href", slice.grey);
  const outlines = axial.querySelector(".outlines");
  outlines.toggleAttribute("hidden", !slice.outlines);
  if (slice.outlines) outlines.setAttribute("href", slice.outlines);
  document.getElementById("number").textContent = `Image ${slice.number}`;
  const scores = slice.scores ? findings.map((name) => `${name} ${slice.scores[name].toFixed(2)}`) : [];
  document.getElementById("scores").textContent = scores.join(", ");
  document.getElementById("level").setAttribute("transform", `translate(0 ${slice.depth})`);
}

function showLevelOf(event) {
  const depth = new DOMPoint(event.clientX, event.clientY).matrixTransform(coronal.getScreenCTM().inverse()).y;
  const distances = slices.map((slice) => Math.abs(slice.depth - depth));
  show(distances.indexOf(Math.min(...distances)));
}

function scrollSlices(event) {
  event.preventDefault();
  wheeled += event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * WHEEL_PIXELS;
  if (Math.abs(wheeled) < WHEEL_PIXELS) return;
  show(position.valueAsNumber - Math.sign(wheeled));
  wheeled = 0;
}

function obeyKey(event) {
  const isInView = axial.getBoundingClientRect().bottom > 0; // further down, the keys scroll the page
  if (!isInView || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in STEPS) show(position.valueAsNumber + STEPS[event.key]);
  else if (event.key.toLowerCase() === "o") document.getElementById("outlines").click();
  else if (event.key.toLowerCase() === "w") document.querySelector("[name=window]:not(:checked)")?.click();
  else return;
  event.preventDefault();
}

for (const view of [axial, coronal]) view.addEventListener("wheel", scrollSlices, { passive: false });
coronal.addEventListener("pointerdown", showLevelOf);
coronal.addEventListener("pointermove", (event) => event.buttons && showLevelOf(event));
position.addEventListener("input", () => show(position.valueAsNumber));
document.addEventListener("keydown", obeyKey);
for (const key of document.querySelectorAll("[data-place]")) {
  key.addEventListener("click", () => {
    show(Number(key.dataset.place));
    axial.scrollIntoView({ block: "center" });
  });
}
show(position.valueAsNumber);
