//! Starts a node that has algorithms or an adapter of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_overlay::{AdapterMaker, AlgorithmMaker};

use crate::{Algorithm, App, Error, Node, Options, PeriodAdapter};

/// A [`Node`] that has yet to start.
///
/// ```
/// use sage_node::{Action, AppBuilder, Node, Options, PeriodAdapter, Player, Tick};
///
/// /// Under overload, straight to a quarter of the rate, and straight back.
/// #[derive(Clone)]
/// struct Blunt;
///
/// impl PeriodAdapter for Blunt {
///     fn increase(&mut self, _: f64) -> f64 { 4.0 }
///     fn decrease(&mut self, _: f64) -> f64 { 1.0 }
/// }
///
/// let app = AppBuilder::new("auction").action(Action::range("bid", 0.0, 100.0).algorithm("record")).build()?;
/// let mut record = 0.0;
/// let highest_ever = move |tick: &mut Tick<'_>| {
///     record = tick.values().filter_map(|bid| bid.as_f64()).fold(record, f64::max);
///     Some(record.into())
/// };
/// let mut options = Options::loopback();
/// # let folder = tempfile::tempdir()?;
/// # options.state_dir = Some(folder.path().into());
/// let host = Node::builder().options(options.clone()).app(app).algorithm("record", highest_ever).adapter(Blunt).start()?;
///
/// options.peers.push(host.listen_address().into());
/// let bidder = Player::join(&options, "auction")?;
/// bidder.set("bid", 42.0)?;
/// assert!(host.frames().any(|frame| frame.outcome("all", "bid").is_some_and(|bid| bid.value == 42.0.into())));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct NodeBuilder {
    pub(crate) options: Options,
    pub(crate) apps: Vec<App>,
    pub(crate) algorithms: BTreeMap<String, AlgorithmMaker>,
    pub(crate) adapter: Option<AdapterMaker>,
    /// The apps' page files by name, if they are in the binary rather than on disk.
    pub(crate) embedded: Option<&'static [(&'static str, &'static str)]>,
    /// Whether the node's frames come from a recording.
    pub(crate) replayed: bool,
    /// Whether this program is `sage-node`, and can start a copy of itself to let keys go if it dies.
    pub(crate) has_watchdog: bool,
    /// A folder that replaces the state folder, except for the certificate, which phones should accept only once.
    pub(crate) scratch: Option<std::path::PathBuf>,
}

impl NodeBuilder {
    /// Sets how the node uses the network, if not as [`Options::default`].
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Adds an app to host.
    pub fn app(mut self, app: App) -> Self {
        self.apps.push(app);
        self
    }

    /// Registers an algorithm for the actions that have `algorithm = "name"`. Each such action gets a clone in each
    /// group, so state that the clone keeps is that group's. Servers need not have the algorithm:
    /// they send the host their sources' values.
    pub fn algorithm(mut self, name: &str, algorithm: impl Algorithm + Clone + Sync) -> Self {
        self.algorithms.insert(name.into(), Arc::new(move || Box::new(algorithm.clone())));
        self
    }

    /// Sets what this node does under overload, in place of each app's `adaptation` unless that is `"none"`. Each
    /// app gets a clone.
    pub fn adapter(self, adapter: impl PeriodAdapter + Clone + Sync + 'static) -> Self {
        Self { adapter: Some(Arc::new(move || Box::new(adapter.clone()))), ..self }
    }

    /// Starts serving, and publishes the apps.
    pub fn start(self) -> Result<Node, Error> {
        Node::start(self)
    }
}
