// A bar under OHIF's viewports that shows the result, has a brush, and submits the outlines with a class.
const SEGMENTATION = "1"; // the id that MONAI Label's panel gives it
document.cookie = `MONAILABEL_SERVER_URL=${location.origin}/; path=/; SameSite=Strict`; // the panel assumes port 8000

const bar = document.createElement("form");
bar.id = "covid-bundle";
bar.style.cssText =
  "position: fixed; bottom: 4px; left: 50%; transform: translateX(-50%); z-index: 40; gap: 8px; padding: 6px 10px;" +
  "display: none; align-items: center; font: 13px sans-serif; color: white; background: #041c4a; white-space: nowrap; border-radius: 4px";
bar.innerHTML = `
  <output name="result"></output>
  <select name="brush" aria-label="Brush" style="color: black"><option value="">No brush</option></select>
  <input name="size" type="range" min="1" max="30" value="6" aria-label="Brush size" style="width: 60px">
  <input name="reader" placeholder="Your name" aria-label="Reader" size="10" required style="color: black">
  <select name="label" aria-label="Class" style="color: black"><option value="">No class</option></select>
  <button style="padding: 2px 8px; background: #348cfd">Submit label</button>
  <output name="message"></output>`;
const { result, brush, size, reader, label, message } = bar.elements;
let shownSeries;

function activeSeries() {
  const { viewportGridService, displaySetService } = window.services;
  const { viewports, activeViewportId } = viewportGridService.getState();
  const [uid] = viewports.get(activeViewportId)?.displaySetInstanceUIDs ?? [];
  return uid && displaySetService.getDisplaySetByUID(uid)?.SeriesInstanceUID;
}

async function ask(path, options) {
  const response = await fetch(path, options);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

async function followViewer() {
  const series = window.services?.segmentationService.getSegmentation(SEGMENTATION) && activeSeries();
  bar.style.display = series ? "flex" : "none";
  if (!series || series === shownSeries) return;
  shownSeries = series;
  result.value = message.value = label.value = "";
  const answer = await ask(`/infer/covid?output=json&image=${encodeURIComponent(series)}`, { method: "POST" });
  const scored = answer.label && `${answer.label} (${answer.probabilities[answer.label].toFixed(2)})`;
  if (series === shownSeries) result.value = `${scored ?? `No score: ${answer.status}`}; for research only`;
}

function chooseBrush() {
  const { segmentationService, toolGroupService } = window.services;
  const segments = Object.values(segmentationService.getSegmentation(SEGMENTATION).segments);
  const painted = segments.find((segment) => segment?.label === brush.value);
  if (painted) segmentationService.setActiveSegment(SEGMENTATION, painted.segmentIndex);
  const toolName = painted ? "CircularBrush" : brush.value ? "CircularEraser" : "WindowLevel";
  window.commandsManager.runCommand("setToolActive", { toolName });
  window.cornerstoneTools.utilities.segmentation.setBrushSizeForToolGroup(toolGroupService.getToolGroup().id, +size.value);
}

function offerChoices({ models }) {
  label.append(...models.covid.labels.map((name) => new Option(name)));
  brush.append(...[...Object.keys(models.outlines.labels), "erase"].map((name) => new Option(name)));
}

async function submit() {
  const { segmentationService } = window.services;
  const segments = Object.values(segmentationService.getSegmentation(SEGMENTATION).segments).filter(Boolean);
  const volume = segmentationService.getLabelmapVolume(SEGMENTATION);
  const source = window.cornerstone.cache.getImage(volume.imageIds[0]).referencedImageId;
  const drawnOn = window.cornerstone.metaData.get("instance", source).SeriesInstanceUID; // it may no longer be in view
  const params = {
    client_id: reader.value,
    label: label.value,
    label_info: segments.map((segment) => ({ name: segment.label, idx: segment.segmentIndex })),
  };
  const body = new FormData();
  body.append("params", JSON.stringify(params));
  body.append("label", new Blob([Uint8Array.from(volume.voxelManager.getCompleteScalarDataArray())]), "label.bin");
  await ask(`/datastore/label?image=${encodeURIComponent(drawnOn)}`, { method: "PUT", body });
  localStorage.setItem("covid-bundle-reader", reader.value);
  message.value = "Saved.";
}

const showFailure = (error) => (message.value = error.message);
bar.addEventListener("keydown", (event) => event.stopPropagation()); // OHIF has a shortcut for most letters
for (const control of [brush, size]) control.addEventListener("change", chooseBrush);
bar.addEventListener("submit", (event) => {
  event.preventDefault();
  message.value = "Saving…";
  submit().catch(showFailure);
});
reader.value = localStorage.getItem("covid-bundle-reader") ?? "";
ask("/info/").then(offerChoices, showFailure);
document.body.append(bar);
setInterval(() => followViewer().catch(showFailure), 500);
