//! Sources that speak libp2p.

use std::time::Duration;

use sage_aggregation::Datum;
use sage_node::{NativeCrowd, Options};
use sage_overlay::{Reply, Status};

use super::{News, Plan, Sources};

pub(super) struct Native {
    crowd: NativeCrowd,
    code: Option<String>,
    orders: Vec<(usize, Order)>,
}

enum Order {
    Join(String, Option<String>),
    Act(String, Option<Datum>),
}

impl Native {
    pub fn start(plan: &Plan, options: &Options, status: &Status) -> anyhow::Result<Self> {
        let mut options = options.clone();
        // A real crowd asks by multicast one at a time, not thousands in one instant.
        options.mdns = false;
        options.peers = status.nodes.iter().filter_map(|node| Some((*node.listen.first()?).into())).collect();
        Ok(Self { crowd: NativeCrowd::start(&options, &plan.app)?, code: plan.code.clone(), orders: Vec::new() })
    }
}

impl Sources for Native {
    fn join(&mut self, slot: usize, id: String) {
        self.orders.push((slot, Order::Join(id, self.code.clone())));
    }

    fn act(&mut self, slot: usize, action: &str, value: Option<Datum>) {
        self.orders.push((slot, Order::Act(action.into(), value)));
    }

    fn stay(&mut self, _: usize) {}

    fn poll(&mut self) -> Vec<(usize, News)> {
        std::thread::sleep(Duration::from_millis(1));
        let orders = std::mem::take(&mut self.orders);
        let news = self.crowd.ask(move |crowd, now| {
            for (slot, order) in orders {
                match order {
                    Order::Join(id, code) => crowd.add(now, slot, id, code),
                    Order::Act(action, value) => crowd.with(now, slot, |source| drop(source.act(now, &action, value))),
                }
            }
            std::mem::take(&mut crowd.news)
        });
        let telling = |(slot, news)| match news {
            Ok(Reply::Joined(terms)) => Some((slot, News::Joined(terms))),
            Ok(_) => None,
            Err(why) => Some((slot, News::Refused(why))),
        };
        news.into_iter().flatten().filter_map(telling).collect()
    }
}
