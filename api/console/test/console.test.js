// The console's suites run in one process, since starting a browser and loading a page cost more than most tests.

import "./everyday.js";
import "./access.js";
import "./seeing.js";
import "./destroying.js";
import "./forms.js";
import "./jobs.js";
import "./lifecycle.js";
import "./schedules.js";
import "./routing.js";
import "./sqs.js";
import "./repairing.js";
import "./size.js";
import "./nodes.js";
import "./upgrading.js";
