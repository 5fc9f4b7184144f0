/* Starts each panel. */
import { startBatches } from "./batches.js";
import { data } from "./data.js";
import { startDetail } from "./detail.js";
import { byId } from "./dom.js";
import { startFlame } from "./flame.js";
import { startGrid } from "./grid.js";
import { startHistograms } from "./histograms.js";
import { startOffsets } from "./offsets.js";
import { startOverview } from "./overview.js";
import { firstThreshold } from "./selection.js";
import { state, update } from "./state.js";
import { startTimeline } from "./timeline.js";
import { startToolbar } from "./toolbar.js";

byId("loading").remove();
byId("page").hidden = false;
byId("page").classList.toggle("no-requests", !data.kinds.length);
update({ threshold: firstThreshold(), width: byId("page").clientWidth });
startToolbar();
startOverview();
startHistograms();
startGrid();
startDetail();
startFlame();
startBatches();
startTimeline();
startOffsets();
new ResizeObserver(() => {
  if (byId("page").clientWidth !== state.width) update({ width: byId("page").clientWidth });
}).observe(byId("page"));
// The second frame begins once the first, which holds everything, has been drawn.
requestAnimationFrame(() => requestAnimationFrame(() => performance.mark("opened")));
