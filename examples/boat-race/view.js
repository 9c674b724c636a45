import { frames } from "/sage.js";
import { draw } from "./draw.js";

frames((frame) => draw(frame.game ?? { metres: {} }, frame));
