// Sends a browser back to another node's page, with the id and the codes that it has here. The host has
// checked the address.

import { SourceStorage } from "../client/storage.js";

const query = new URLSearchParams(location.search);
const storage = new SourceStorage();
const destination = new URL(query.get("to") ?? "/", location.href);
destination.hash = query.has("codes") ? storage.codesFragment() : storage.fragment();
location.replace(destination);
