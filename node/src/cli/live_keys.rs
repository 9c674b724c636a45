//! The part of a host's live view that takes keys: the desk, guests' offers, its own codes, and leaving the show to a plain server.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use sage_overlay::{DeviceView, HostRole, Server};

use super::desk;
use crate::{Command, Node, NodeId, Order};

/// How long the desk's address stays in view.
const DESK_LINK_SHOWN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct LiveKeys {
    /// The device that each digit accepts. A digit stays with its device, so no offer takes another's place under a finger.
    digits: BTreeMap<char, DeviceView>,
    last_digit: u32,
    /// The standby, if it is in step and Ctrl-C would not hand the show to it.
    carrier: Option<String>,
    /// The link to the desk that the user has asked to see, and when.
    desk_link: Option<(String, Instant)>,
}

impl LiveKeys {
    /// Asks the node for the offers, and returns the lines that show them.
    pub fn refresh(&mut self, node: &Node, has_keys: bool) -> Vec<String> {
        let ask = |server: &Server, _| {
            let is_safe = server.hosting().iter().all(|app| app.role == HostRole::Active && app.in_step);
            (server.crew(server.own_show()), server.waiting(), is_safe)
        };
        let Some((crew, waiting, is_safe)) = node.driver.handle.ask(ask) else { return Vec::new() };
        self.carrier = crew.carrier.filter(|_| is_safe);
        let offers = Vec::from_iter(crew.devices.into_iter().filter(|device| device.offer.is_some()));
        self.digits.retain(|_, known| offers.iter().any(|offer| offer.id == known.id));
        offers.into_iter().for_each(|offer| self.give_digit(offer));

        let mut lines = Vec::new();
        for (digit, offer) in &self.digits {
            let how = if has_keys { format!("Press {digit} to accept") } else { "On the desk, accept".into() };
            let what = if offer.hosts_namesake { "a standby" } else { "a node" };
            let code = offer.offer.as_ref().filter(|_| crew.is_guarded);
            let check = code.map(|code| format!(", if it shows {code}")).unwrap_or_default();
            // The name comes last, where a long one cuts nothing off.
            lines.push(format!("{how} {what}{check}: {}", offer.label));
        }
        for show in waiting {
            lines.extend(show.code.map(|code| format!("This node shows {code}, to be accepted by {}", show.host)));
        }
        let how = if has_keys { "press L" } else { "hand over on the desk first" };
        lines.extend(
            self.carrier
                .iter()
                .map(|name| format!("Ctrl-C ends the show. To leave it running, {how}: {name} takes it")),
        );
        lines
    }

    /// The lines that take the place of the QR code, while the user wants to see the desk's address.
    pub fn desk_link(&mut self) -> Option<Vec<String>> {
        self.desk_link.take_if(|(_, asked)| asked.elapsed() >= DESK_LINK_SHOWN);
        let (link, _) = self.desk_link.as_ref()?;
        let note = "It opens the desk once, for whoever is first. A hides it.";
        Some(vec![String::new(), link.clone(), note.into(), String::new()])
    }

    /// Waits up to `timeout` for a key, and obeys it. It breaks if the command should end.
    pub fn take_key(&mut self, node: &Node, timeout: Duration) -> io::Result<ControlFlow<()>> {
        if !event::poll(timeout)? {
            return Ok(ControlFlow::Continue(()));
        }
        let Event::Key(KeyEvent { code: KeyCode::Char(key), modifiers, kind: KeyEventKind::Press, .. }) =
            event::read()?
        else {
            return Ok(ControlFlow::Continue(()));
        };
        let is_over = match key.to_ascii_lowercase() {
            'c' if modifiers.contains(KeyModifiers::CONTROL) => true,
            'l' if self.carrier.is_some() && !modifiers.contains(KeyModifiers::CONTROL) => {
                obey(node, Command::new(Order::HandOver))
            }
            'd' => {
                let link = node.passes.desk_link(&node.local_url(), &node.token.0);
                desk::open_in_browser(link, "press A for the desk's address");
                false
            }
            'a' => {
                if self.desk_link.take().is_none() {
                    let link = node.passes.desk_link(&node.frontend.own_url(), &node.token.0);
                    self.desk_link = Some((link, Instant::now()));
                }
                false
            }
            digit => {
                if let Some(offer) = self.digits.get(&digit) {
                    accept(node, offer.id, &offer.label);
                }
                false
            }
        };
        Ok(if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Digits are given in turn, so one that has just become free is the last to be used again.
    fn give_digit(&mut self, offer: DeviceView) {
        let known = self.digits.iter().find(|(_, known)| known.id == offer.id).map(|(&digit, _)| digit);
        let mut in_turn = (0..9).filter_map(|step| char::from_digit((self.last_digit + step) % 9 + 1, 10));
        if let Some(digit) = known.or_else(|| in_turn.find(|digit| !self.digits.contains_key(digit))) {
            self.last_digit = digit.to_digit(10).filter(|_| known.is_none()).unwrap_or(self.last_digit);
            self.digits.insert(digit, offer);
        }
    }
}

fn accept(node: &Node, device: NodeId, label: &str) {
    if obey(node, Command::new(Order::Accept).value(device.to_string().as_str())) {
        tracing::info!("accepted {label}");
    }
}

fn obey(node: &Node, command: Command) -> bool {
    node.command(command).inspect_err(|error| tracing::warn!("{error}")).is_ok()
}
