// What `/desk/state` gives.

import { Cue, Frame, Outline, Scene, Value } from "../client/protocol";

export interface Seat {
  id: string;
  parent: string | null;
  copy: number;
  cells: number;
  aggregating: number;
}

export interface Task {
  app: string;
  group: string;
  qos: { efficiency: number; reliability: number; availability: number };
  survival: string;
  needed: number;
  holders: string[];
  tree: Seat[];
}

export interface NodeStatus {
  id: string;
  label: string;
  utility: number;
  why: string;
  relay?: string;
  class: string;
  capacity: number;
  held: number;
  clients: number;
  http: string[];
  longest_period_ms: number | null;
  fold_ms?: number;
}

export interface Status {
  id: string;
  nodes: NodeStatus[];
  tasks: Task[];
  apps: {
    name: string;
    host: string;
    period_in_force_ms: number;
    hop_budget_ms: number | null;
    script_budget_ms: number;
  }[];
}

export interface SceneView extends Scene {
  preview?: string[];
  correct: Value;
  is_revealed: boolean;
  /** Whether it is the current scene, and its timer waits for the operator. */
  is_waiting: boolean;
  votes: number;
}

export interface Forced {
  group: string;
  action: string;
  value: Value;
  fade?: { from: Value };
}

export interface Player {
  id: string;
  nickname: string;
  score: number;
}

/** An order that can be undone. All times here are in ms since 1970. */
export interface UndoStep {
  id: string;
  order: "reset" | "move" | "unname" | "afresh" | "resume";
  text: string;
  at: number;
}

export interface Session {
  started: number;
  votes: number;
  /** The session before, with the time of its last vote. */
  resumable: { at: number; votes: number } | null;
}

/** An item of `/desk/archives`. */
export type Archive =
  { number: number; at: number; votes: number; players: number } | { number: number; error: string };

export interface Hosted {
  outline: Outline;
  outputs: string[];
  armed: boolean | null;
  host: {
    controls: {
      featured: number;
      locked: boolean;
      closed: string[];
      hidden: string[];
      forced: Forced[];
    };
    frame: Frame;
    scenes: SceneView[];
    scene: string | null;
    cues: Record<string, Cue>;
    players: Player[];
    undo: UndoStep[];
    session: Session;
    hosting: { role: "active" | "standby" | "waiting"; in_step: boolean };
    survival: string;
    late_ms: number;
    input_to_frame_ms: number | null;
    weights_effect: string[];
    coverage: Record<string, { covered: number; fresh: number }>;
  };
}

/** One app's part of `/desk/timing`. Ages are in seconds. */
export interface Timing {
  seconds: number;
  samples: TimingSample[];
  edits: number[];
}

export interface TimingSample {
  age: number;
  input_to_frame_ms: number;
  fold_ms: Record<string, number>;
}

/** An order, with the keys to send. Only `label` and `choices` are for the desk itself. */
export interface Remedy {
  order: "reset" | "move" | "undo" | "resume" | "accept";
  app?: string;
  action?: string;
  value?: string;
  from?: string;
  label?: string;
  choices?: string[];
}

export interface CrewNode {
  id: string;
  label: string;
  is_crew: boolean;
  can_be_expelled: boolean;
  is_present: boolean;
  can_take_over: boolean;
  hosts_namesake: boolean;
  offer: string | null;
}

export interface Crew {
  is_guarded: boolean;
  devices: CrewNode[];
}

export interface Notice {
  id: string;
  text: string;
  warning: boolean;
  remedy?: Remedy;
}

export interface State {
  url: string;
  screen: string;
  status: Status;
  apps: Hosted[];
  warnings: string[];
  notices: Notice[];
  other_hosts: string[];
  crew: Crew;
}
