/* Starts each panel. */
import { startAddress } from "./address.js";
import { startAdvice } from "./advice.js";
import { startBatches } from "./batches.js";
import { startDetail } from "./detail.js";
import { startFlame } from "./flame.js";
import { startGrid } from "./grid.js";
import { startHistograms } from "./histograms.js";
import { startKeys } from "./keys.js";
import { followWindow, startLayout } from "./layout.js";
import { startOffsets } from "./offsets.js";
import { startOverview } from "./overview.js";
import { firstThreshold } from "./selection.js";
import { update } from "./state.js";
import { startTheme } from "./theme.js";
import { startTimeline } from "./timeline.js";
import { startToolbar } from "./toolbar.js";
import { startZoom } from "./zoom.js";

startLayout();
startTheme();
update({ threshold: firstThreshold() });
startToolbar();
startOverview();
startAdvice();
startHistograms();
startGrid();
startDetail();
startFlame();
startBatches();
startTimeline();
startZoom();
startOffsets();
startKeys();
startAddress();
followWindow();
// The second frame begins once the first, which holds everything, has been drawn.
requestAnimationFrame(() => requestAnimationFrame(() => performance.mark("opened")));
