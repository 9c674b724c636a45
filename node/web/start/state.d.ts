// What the start page's `/state` and `/shows` give.

export interface OwnShow {
  title: string;
  /** A demo has none. */
  file: string | null;
  join_url: string;
  screen_url: string;
  people: number;
  offers: number;
}

export interface OtherShow {
  id: string;
  host: string;
  apps: string[];
  play_url: string;
  has_desk: boolean;
}

export interface Hotspot {
  ssid?: string;
  password?: string;
  security?: string;
  error?: string;
}

export interface StartState {
  /** It is null while the node does not help. */
  status: { id: string; nodes: { id: string; name: string }[]; waiting?: { code: string | null }[] } | null;
  local_url: string;
  is_offline: boolean;
  own_show: OwnShow | null;
  other_shows: OtherShow[];
  duties: string[];
  is_carrying: boolean;
  hotspot: Hotspot | null;
}

export interface Listing {
  folder: string;
  shows: { file: string; title: string | null; error: string | null }[];
}
