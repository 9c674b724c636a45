//! Refuses a scenario that cannot be played as it is written. Flags may have made it so.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Event, MAX_AGENTS, MAX_SOURCES, Place, Scenario};

/// The host is the first agent.
const HOST: usize = 0;

/// What the events so far have left.
struct State {
    agents: usize,
    /// For each crowd, the people whom events have brought, less those whom they have taken.
    added: Vec<i64>,
    is_host_running: bool,
}

impl Scenario {
    pub(crate) fn check(&self) -> Result<(), String> {
        self.check_sizes()?;
        let has_channel = self.events.iter().any(|(_, event)| matches!(event, Event::Channel(_)));
        if !self.access_points.is_empty() && (has_channel || self.packets.is_some()) {
            return Err("the scenario has both access points and a channel of `packets`; give only one of them".into());
        }
        if self.crowds[1..].iter().any(|other| other.app.name() == self.crowds[0].app.name()) {
            return Err("the scenario has another app with the name of --app".into());
        }
        let agents = self.agents.iter().sum::<u32>() as usize;
        let mut state = State { agents, added: vec![0; self.crowds.len()], is_host_running: true };
        for &(at, event) in &self.events {
            let blame = |fault| format!("the event at {} s {fault}", at.as_secs_f64());
            self.check_event(at, event, &mut state).map_err(blame)?;
        }
        match self.islands.iter().flat_map(|island| &island.agents).find(|&&agent| agent >= state.agents) {
            Some(agent) => Err(format!("an island has node {}, but there are only {}", agent + 1, state.agents)),
            None => Ok(()),
        }
    }

    /// Refuses an outage that would change nothing, which is likely a slip. Those that a study adds may overlap a file's.
    pub(crate) fn check_outages(&self) -> Result<(), String> {
        let (mut crashed, mut unplugged) = (BTreeSet::new(), BTreeSet::new());
        for &(at, event) in &self.events {
            let fault = match event {
                Event::Crash(agent) if !crashed.insert(agent) => {
                    format!("crashes node {}, which is down already; restart it first", agent + 1)
                }
                Event::Unplug(agent) if !unplugged.insert(agent) => {
                    format!("unplugs node {}, which is unplugged already; plug it in first", agent + 1)
                }
                Event::Plug(agent) if !unplugged.remove(&agent) => {
                    format!("plugs in node {}, which is not unplugged", agent + 1)
                }
                Event::Restart(agent) => {
                    crashed.remove(&agent);
                    continue;
                }
                _ => continue,
            };
            return Err(format!("the event at {} s {fault}", at.as_secs_f64()));
        }
        Ok(())
    }

    fn check_sizes(&self) -> Result<(), String> {
        let mut agents: u64 = self.agents.iter().map(|&count| u64::from(count)).sum();
        let mut sources: u64 = self.crowds.iter().map(|crowd| u64::from(crowd.sources)).sum();
        if agents == 0 {
            return Err("there is no node; it takes at least one node, so give --high 1".into());
        }
        for (_, event) in &self.events {
            match *event {
                Event::Add(_) => agents += 1,
                Event::Join(_, count) => sources += u64::from(count),
                _ => {}
            }
        }
        if agents > MAX_AGENTS.into() {
            Err(format!("there are {agents} nodes; the limit is {MAX_AGENTS}"))
        } else if sources > MAX_SOURCES.into() {
            Err(format!("there are {sources} sources; the limit is {MAX_SOURCES}"))
        } else {
            Ok(())
        }
    }

    fn check_event(&self, at: Duration, event: Event, state: &mut State) -> Result<(), String> {
        if at >= Duration::from_secs(self.seconds.into()) {
            return Err(format!("would never happen, since the run ends at {} s; raise `seconds`", self.seconds));
        }
        if let Event::Crash(agent)
        | Event::Restart(agent)
        | Event::Unplug(agent)
        | Event::Plug(agent)
        | Event::Slow(agent, _)
        | Event::MoveAgent(agent, _) = event
            && agent >= state.agents
        {
            return Err(format!("names node {}, but there are only {} by then", agent + 1, state.agents));
        }
        if let Event::Leave(crowd, count) | Event::MovePeople(crowd, count, _) = event {
            let present = i64::from(self.crowds[crowd].due(at)) + state.added[crowd];
            if i64::from(count) > present {
                return Err(format!("takes {count} people, but there are only {present} by then"));
            }
        }
        if let Event::MoveAgent(_, Place::AccessPoint(index)) | Event::MovePeople(.., Place::AccessPoint(index)) = event
            && index >= self.access_points.len()
        {
            return Err(format!("names access point {}, but there are only {}", index + 1, self.access_points.len()));
        }
        match event {
            Event::Add(_) => state.agents += 1,
            Event::Join(crowd, count) => state.added[crowd] += i64::from(count),
            Event::Leave(crowd, count) => state.added[crowd] -= i64::from(count),
            Event::Crash(HOST) => state.is_host_running = false,
            Event::Restart(HOST) => state.is_host_running = true,
            Event::Weights(..) if !state.is_host_running => {
                return Err("edits the app while the host is down; restart node 1 first".into());
            }
            Event::Weights(crowd, Some(group), _) if group >= self.crowds[crowd].app.weights().count() => {
                return Err("names a group that --app does not have".into());
            }
            _ => {}
        }
        Ok(())
    }
}
