//! Starts a node that has algorithms or an adapter of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::quoted;
use sage_overlay::{AdapterMaker, AlgorithmMaker, limits};
use sage_qos::Rules;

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
        self.check().map_err(Error::Usage)?;
        Node::start(self)
    }

    fn check(&self) -> Result<(), String> {
        if self.apps.len() > limits::HOSTED {
            return Err(format!("a node can host up to {} apps", limits::HOSTED));
        }
        for (index, app) in self.apps.iter().enumerate() {
            if self.apps[..index].iter().any(|earlier| earlier.name() == app.name()) {
                return Err(format!("two apps are named {}; rename one", quoted(app.name())));
            }
            for algorithm in app.published.algorithms() {
                if !self.replayed && !self.algorithms.contains_key(algorithm) {
                    let cure = "use `script` instead, or host the app from Rust";
                    return Err(format!("this program has registered no algorithm {}\n  {cure}", quoted(algorithm)));
                }
            }
        }
        if self.options.advertise.is_some_and(|ip| ip.is_unspecified() || ip.is_multicast()) {
            return Err("--advertise needs one of this device's own addresses".into());
        }
        if self.options.capacity > Some(limits::CAPACITY) {
            return Err(format!("--capacity can be 0 to {}", limits::CAPACITY));
        }
        if self.options.replication_limit.is_some_and(|limit| !(1..=Rules::MAX_LIMIT).contains(&limit)) {
            return Err(format!("--replication-limit can be 1 to {}", Rules::MAX_LIMIT));
        }
        Ok(())
    }
}
