//! Sources that speak libp2p.

use std::time::Duration;

use sage_aggregation::Datum;
use sage_node::Options;
use sage_node::unstable::NativeCrowd;
use sage_overlay::{Reply, SlotInput, Status, UserInput};

use super::{Plan, SourceEvent, Sources};

pub(super) struct Native {
    crowd: NativeCrowd,
    code: Option<String>,
    inputs: Vec<(usize, SlotInput)>,
}

impl Native {
    pub fn start(plan: &Plan, options: &Options, status: &Status) -> anyhow::Result<Self> {
        let mut options = options.clone();
        // A real crowd asks by multicast one at a time, not thousands in one instant.
        options.mdns = false;
        options.show = plan.show;
        options.peers = status.nodes.iter().filter_map(|node| Some((*node.listen.first()?).into())).collect();
        Ok(Self { crowd: NativeCrowd::start(&options, &plan.app)?, code: plan.code.clone(), inputs: Vec::new() })
    }
}

impl Sources for Native {
    fn join(&mut self, slot: usize, id: String) {
        self.inputs.push((slot, SlotInput::Join { id, code: self.code.clone() }));
    }

    fn act(&mut self, slot: usize, action: &str, value: Option<Datum>) {
        self.inputs.push((slot, SlotInput::User(UserInput::Act { action: action.into(), value, number: None })));
    }

    fn set_nickname(&mut self, slot: usize, nickname: String) {
        self.inputs.push((slot, SlotInput::User(UserInput::Nickname { nickname, number: None })));
    }

    fn keep_alive(&mut self, _: usize) {}

    fn poll(&mut self) -> Vec<(usize, SourceEvent)> {
        std::thread::sleep(Duration::from_millis(1));
        let events = self.crowd.exchange(std::mem::take(&mut self.inputs));
        let event = |(slot, event)| match event {
            Ok(Reply::Joined(terms)) => Some((slot, SourceEvent::Joined(terms))),
            Ok(_) => None,
            Err(why) => Some((slot, SourceEvent::Refused(why))),
        };
        events.into_iter().filter_map(event).collect()
    }
}
