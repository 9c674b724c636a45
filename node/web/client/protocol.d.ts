// The messages of docs/protocol.md.

export type Value = string | string[] | number | number[] | null;

export interface Action {
  name: string;
  kind: "continuous" | "discrete" | "ballot";
  aggregate: string;
  choices?: string[];
  pick?: number;
  range?: [number, number];
  axes?: number;
  granularity?: number;
  rest?: Value;
  ttl_ms?: number;
  quorum?: number;
  label?: string;
  labels?: string[];
  colors?: string[];
  control?: "pad" | "buttons" | "slider" | "joystick" | "number";
  tilt?: "x" | "y" | "none";
}

export interface GroupLook {
  name: string;
  label?: string;
  color?: string;
}

export interface Joined {
  app: string;
  show: string;
  title?: string;
  epoch: number;
  group: string;
  groups: GroupLook[];
  period_ms: number;
  presence_ms: number;
  actions: Action[];
  servers: string[];
  links: number;
  congested?: boolean;
  spare?: boolean;
  adaptation?: string;
  adapt?: Tuning;
  live: boolean;
  rounds?: Record<string, number>;
  closed?: string[];
  featured?: string;
  language?: string;
  scene?: string;
  scene_since?: number;
  label?: string;
  remaining_ms?: number;
  correct?: Value;
  leaderboard?: boolean;
  nicknames?: boolean;
  cued?: boolean;
  controller?: string;
  open?: boolean;
  id_keepers?: string[];
  /** The source adds this: when `remaining_ms` ends, by `performance.now()`. */
  closesAt?: number;
}

export interface Tuning {
  alpha: number;
  beta: number;
  step: number;
  max: number;
}

export interface Pace {
  hold_ms: number;
  queue_ms: number;
  period_ms: number;
}

export interface Echo {
  sent_ms: number;
  lag_ms: number;
  crowded?: boolean;
}

export interface Cue {
  text?: string;
  color?: string;
  vibrate_ms?: number;
  data?: unknown;
  pattern?: string[];
  bpm?: number;
  id?: number;
  started_ms?: number;
}

export interface Standing {
  question?: string;
  right?: boolean;
  score: number;
  rank?: number;
  players: number;
  nickname?: string;
  removed?: boolean;
}

export interface Server {
  id: string;
  here: boolean;
  http: string | null;
  clients: number;
  share: number;
  full: boolean;
}

export interface Show {
  id: string;
  host: string;
  apps: string[];
}

export interface Offer {
  show?: string;
  shows?: Show[];
  apps: string[];
  lost?: string[];
  id_at?: string;
  open?: boolean;
  app: string | null;
  featured?: string;
  servers: Server[];
}

export interface Outcome {
  value: Value | boolean;
  weight: number;
  tally?: Record<string, number>;
  hidden?: boolean;
  tie?: boolean;
  histogram?: Histogram;
  correct?: Value;
}

export interface Histogram {
  from: number;
  step: number;
  counts: number[];
  below: number;
  above: number;
}

export interface QuorumProgress {
  pressed: number;
  needed: number;
}

export interface GroupFrame {
  population: number;
  /** By action, for each quorum of presses in the scene. */
  quorums?: Record<string, QuorumProgress | undefined>;
  actions: Record<string, Outcome | undefined>;
}

export interface Frame {
  /** False if this is the app's last frame once more, to say that its host has gone. */
  live?: false;
  app: string;
  show?: string;
  tick: number;
  /** The game's own state, as it was last posted to `/desk/game`. */
  game?: unknown;
  /** True while somebody has set or claimed the game within the last 1.5 s. */
  game_running?: boolean;
  groups: Record<string, GroupFrame>;
  scene?: string;
  remaining_ms?: number;
  closed?: string[];
  totals?: Record<string, GroupFrame["actions"]>;
  leaderboard?: { rank: number; score: number; nickname: string | null }[];
}

export interface Refusal {
  code: string;
  message: string;
  seq?: number;
  ticket?: boolean;
  shows?: Show[];
  /** The source adds these: the press or ballot that was refused, and the code that was tried. */
  action?: string;
  value?: Value;
  given?: string;
  nickname?: string;
}

export interface Reply {
  joined?: Joined;
  offer?: Offer;
  result?: GroupFrame;
  acked?: number[];
  confirmed?: { action: string; value: Value; seq: number };
  ballots?: Record<string, Value>;
  standing?: Standing;
  cue?: Cue;
  echo?: Echo;
  error?: Refusal;
}

export interface Scene {
  name: string;
  number: number;
  of: number;
  label: string | null;
  question: string | null;
  seconds: number | null;
  leaderboard: boolean;
  own_screen: boolean;
}

export interface Outline {
  name: string;
  show: string;
  title: string | null;
  language?: string;
  scene?: Scene;
  period_ms: number;
  needs_code: boolean;
  needs_ticket: boolean;
  groups: (GroupLook & { actions: Action[] })[];
  screen: string | null;
  live: boolean;
  locked: boolean;
}

export interface Listing {
  url: string;
  offline: boolean;
  addresses: string[];
  other_hosts: string[];
  simulated: number;
  cue_token?: string;
  shows: Show[];
  needs_show: boolean;
  apps: Outline[];
}
