import "ol/ol.css";
import "../styles/base.css";
import "../styles/access.css";
import "../styles/pages.css";
import "../styles/report.css";
import "../styles/viewer.css";
import { watchAccess } from "../shared/access";
import { refreshWhileBusy } from "../shared/refresh";
import { sendFormsToApi } from "./forms";
import { sendLeftovers } from "./leftovers";
import { ignoreSecondClicks } from "./secondClick";
import { ignoreSecondSubmissions } from "./singleSubmission";

ignoreSecondClicks();
ignoreSecondSubmissions();
sendFormsToApi();
refreshWhileBusy();
watchAccess();
sendLeftovers();
