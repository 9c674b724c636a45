// Gives the projector page every language, with its own words.

import { addPhrases } from "../common/language.js";
import { AR } from "../languages/ar.js";
import { DE } from "../languages/de.js";
import { ES } from "../languages/es.js";
import { FR } from "../languages/fr.js";
import { JA } from "../languages/ja.js";
import { PT } from "../languages/pt.js";
import { AR_SCREEN } from "../languages/screen/ar.js";
import { DE_SCREEN } from "../languages/screen/de.js";
import { EN_SCREEN } from "../languages/screen/en.js";
import { ES_SCREEN } from "../languages/screen/es.js";
import { FR_SCREEN } from "../languages/screen/fr.js";
import { JA_SCREEN } from "../languages/screen/ja.js";
import { PT_SCREEN } from "../languages/screen/pt.js";

export function addScreenPhrases() {
  addPhrases("en", EN_SCREEN);
  addPhrases("pt", { ...PT, ...PT_SCREEN });
  addPhrases("ja", { ...JA, ...JA_SCREEN });
  addPhrases("es", { ...ES, ...ES_SCREEN });
  addPhrases("fr", { ...FR, ...FR_SCREEN });
  addPhrases("de", { ...DE, ...DE_SCREEN });
  addPhrases("ar", { ...AR, ...AR_SCREEN });
}
