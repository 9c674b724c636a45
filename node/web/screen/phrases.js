// Gives each language the words of the projector page.

import { addPhrases } from "../common/language.js";
import { AR_SCREEN } from "../languages/screen/ar.js";
import { DE_SCREEN } from "../languages/screen/de.js";
import { EN_SCREEN } from "../languages/screen/en.js";
import { ES_SCREEN } from "../languages/screen/es.js";
import { FR_SCREEN } from "../languages/screen/fr.js";
import { JA_SCREEN } from "../languages/screen/ja.js";
import { PT_SCREEN } from "../languages/screen/pt.js";

export function addScreenPhrases() {
  addPhrases("en", EN_SCREEN);
  addPhrases("pt", PT_SCREEN);
  addPhrases("ja", JA_SCREEN);
  addPhrases("es", ES_SCREEN);
  addPhrases("fr", FR_SCREEN);
  addPhrases("de", DE_SCREEN);
  addPhrases("ar", AR_SCREEN);
}
