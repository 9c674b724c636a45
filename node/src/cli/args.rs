//! The command line.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::demo::Demo;
use crate::{Class, Options, Peer, ShowId};

/// Lets a crowd steer one thing together, over a network that builds itself.
#[derive(Parser)]
#[command(name = "sage-node", bin_name = "sage-node", version)]
#[command(
    after_help = "With no command it serves, and has a start page. `sage-node APP.toml` hosts. No flag is needed on an ordinary LAN."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub network: NetworkArgs,
    /// Say only what needs attention
    #[arg(short, long, global = true, conflicts_with = "verbose", help_heading = "Log")]
    pub quiet: bool,
    /// Also say why connections fail
    #[arg(short, long, global = true, help_heading = "Log")]
    pub verbose: bool,
}

impl Cli {
    /// `--peer` is added by hand: a global flag after the command would replace those before it.
    pub fn definition() -> clap::Command {
        let peer =
            Arg::new("peer").long("peer").value_name("IP:PORT").action(ArgAction::Append).value_parser(Peer::from_str);
        let peer =
            peer.help("Another node's --listen address, tried until it answers; repeatable").help_heading("Network");
        Self::command().mut_subcommands(|command| command.arg(peer.clone())).arg(peer)
    }

    pub fn read() -> Self {
        let definition = Self::definition();
        let mut words = Vec::from_iter(std::env::args_os());
        // A file that is dropped on the program is its only argument.
        let has_command = words.iter().skip(1).any(|word| definition.find_subcommand(word).is_some());
        let is_stray =
            |error: clap::Error| matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument);
        let has_file = words.iter().skip(1).map(Path::new).any(|path| is_app_file(path) || path.is_file());
        if !has_command && has_file && definition.clone().try_get_matches_from(&words).is_err_and(is_stray) {
            words.insert(1, "host".into());
        }
        let matches = definition.get_matches_from(words);
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let levels = [&matches].into_iter().chain(matches.subcommand().map(|(_, inner)| inner));
        cli.network.peer = levels.filter_map(|level| level.get_many("peer")).flatten().cloned().collect();
        cli
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Join whatever is on the LAN, and serve it. Its start page can begin a show
    Serve,
    /// Serve inside the Android app, which speaks to it on stdin and stdout
    #[command(hide = true)]
    Shell,
    /// Publish apps, and write their frames to stdout: JSON lines, or a live view on a terminal
    Host(HostArgs),
    /// Host a built-in app, with simulated people until real ones join
    Demo {
        #[arg(value_enum, default_value_t, ignore_case = true)]
        app: Demo,
        /// Stop after this many frames
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
        ticks: Option<u64>,
    },
    /// Play a recording at its true speed, to stdout, pages and the outputs of the given app files
    Replay(ReplayArgs),
    /// Be a source: keys on a terminal, else the messages on stdin, one a line
    Play(PlayArgs),
    /// Print an app's frames, from any node
    Watch {
        /// The app's name [default: the only one running]
        app: Option<String>,
        /// Stop after this many frames
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
        ticks: Option<u64>,
    },
    /// Show nodes, apps, tasks and their trees
    Status {
        /// Print what /status gives
        #[arg(long)]
        json: bool,
        /// Also show addresses and cells
        #[arg(long)]
        details: bool,
    },
    /// Archive an app's session and start a new one, on its host's machine, whether or not the host is running
    Reset {
        /// The app's name, or its file
        app: String,
        /// Only void this action's ballots, and go on with the session
        action: Option<String>,
    },
    /// Print a link that opens a running host's desk once, on its machine
    Desk {
        /// The app's name, or its file. It is not needed with --state-dir
        app: Option<String>,
    },
    /// Print a session's results as CSV, on its host's machine, whether or not the host is running
    Export(ExportArgs),
    /// Print an app's tickets as CSV, on its host's machine and with its --state-dir
    Tickets {
        #[arg(value_name = "APP.toml")]
        file: PathBuf,
        /// Print a page of QR codes to cut out instead
        #[arg(long)]
        html: bool,
    },
    /// Check this device and its network before a show, and name the cure for each problem
    Doctor {
        /// How many are expected
        #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        people: u32,
    },
    /// Write a commented app file to start from
    Init {
        /// [default: app.toml, or quiz.toml]
        #[arg(value_name = "APP.toml")]
        file: Option<PathBuf>,
        /// Write a quiz: questions in scenes, with scores and a leaderboard
        #[arg(long)]
        quiz: bool,
    },
    /// Let a host's keys go if it dies. The host starts this by itself
    #[command(hide = true, name = crate::outputs::WATCHDOG_COMMAND)]
    KeyWatchdog,
    #[command(flatten)]
    Manual(super::Manual),
    /// Check an app file, and print it as JSON with its defaults filled in
    Check {
        #[arg(value_name = "APP.toml")]
        file: PathBuf,
    },
}

#[derive(Args)]
pub(super) struct HostArgs {
    /// The app files
    #[arg(value_name = "APP.toml", required = true)]
    pub files: Vec<PathBuf>,
    /// Stop after this many frames of each app
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub ticks: Option<u64>,
    /// Also write the frames to this new file, for `replay`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct ExportArgs {
    /// The app's name, or its file
    pub app: String,
    /// List the archived sessions
    #[arg(long, conflicts_with_all = ["archive", "players", "output"])]
    pub list: bool,
    /// The archived session with this number in the list [default: the current session]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub archive: Option<u32>,
    /// What each named player answered, in place of the results
    #[arg(long)]
    pub players: bool,
    /// Write this file, or a new file in this folder that is named after the app and the date
    #[arg(long, short, value_name = "PATH")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct ReplayArgs {
    /// What `host --record` wrote, or what `host` or `watch` printed
    pub recording: PathBuf,
    /// App files, for their outputs and pages
    #[arg(value_name = "APP.toml")]
    pub files: Vec<PathBuf>,
    /// Start again at the end
    #[arg(long = "loop")]
    pub again: bool,
}

#[derive(Args)]
pub(super) struct PlayArgs {
    /// The app's name [default: the only one running]
    pub app: Option<String>,
    /// The group to join [default: the smallest]
    #[arg(long, value_name = "G")]
    pub group: Option<String>,
    /// A secret that makes this the same person as before [default: random]
    #[arg(long)]
    pub id: Option<String>,
    /// The app's join code, or a ticket
    #[arg(long)]
    pub code: Option<String>,
    /// Also serve, as a node
    #[arg(long)]
    pub serve: bool,
    /// Steer by an Android phone's accelerometer, under Termux
    #[arg(long, value_name = "SENSOR", num_args = 0..=1, require_equals = true, default_missing_value = "accel")]
    pub tilt: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub(super) struct NetworkArgs {
    /// Address for other nodes [default: port 7400 or the next free one]
    #[arg(long, global = true, value_name = "IP:PORT", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Address for browsers and programs [default: port 8400 or the next free one]
    #[arg(long, global = true, value_name = "IP:PORT", value_parser = address)]
    http: Option<SocketAddr>,
    /// The address that others should use for this device [default: its LAN address]
    #[arg(long, global = true, value_name = "IP")]
    advertise: Option<IpAddr>,
    /// What the QR code opens [default: this node's address]
    #[arg(long, global = true, value_parser = url)]
    url: Option<String>,
    /// A PEM certificate chain for https [default: a self-signed one]
    #[arg(long, global = true, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's PEM key
    #[arg(long, global = true, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[arg(skip)]
    peer: Vec<Peer>,
    /// No multicast and no loopback probe: only --peer, and what peers tell
    #[arg(long, global = true)]
    no_mdns: bool,
    /// What the desk and `/status` call this node [default: the machine's name]
    #[arg(long, global = true, value_name = "NAME", allow_hyphen_values = true)]
    name: Option<String>,
    /// How fast this device is [default: by a short benchmark]
    #[arg(long, global = true, value_name = "high|medium|low")]
    class: Option<Class>,
    /// Tasks that this node will hold [default: 5, 2 or 1 by class]
    #[arg(long, global = true, value_name = "N")]
    capacity: Option<u32>,
    /// Copies that a reliability weight of 1 asks for; the same on every node [default: 10]
    #[arg(long, global = true, value_name = "M")]
    replication_limit: Option<u32>,
    /// Never stand by for another node's show, or carry one
    #[arg(long, global = true)]
    no_standby: bool,
    /// Only nodes with this key may serve or host
    #[arg(long, global = true, value_name = "SECRET", env = "SAGE_KEY", hide_env_values = true)]
    key: Option<String>,
    /// The show to play in or to watch, as `status` prints it [default: the only one that has the app]
    #[arg(long, global = true, value_name = "ID")]
    show: Option<ShowId>,
    /// Where the signing key, certificate and ballots live [default: a folder for each hosted app, and one for a node that hosts none]
    #[arg(long, global = true, value_name = "DIR", env = "SAGE_STATE_DIR")]
    state_dir: Option<std::ffi::OsString>,
}

impl From<NetworkArgs> for Options {
    fn from(args: NetworkArgs) -> Self {
        Self {
            listen: args.listen,
            name: args.name,
            http: args.http,
            advertise: args.advertise,
            url: args.url,
            tls: args.tls_cert.zip(args.tls_key),
            peers: args.peer,
            mdns: !args.no_mdns,
            class: args.class,
            capacity: args.capacity,
            replication_limit: args.replication_limit,
            quiet: false,
            standby: !args.no_standby,
            key: args.key,
            show: args.show,
            // An empty variable is how a shell unsets one for a single command.
            state_dir: args.state_dir.filter(|path| !path.is_empty()).map(Into::into),
        }
    }
}

pub(super) fn is_app_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    let whole = match text.rsplit_once(':').unwrap_or(("", text)) {
        ("", port) => format!("0.0.0.0:{port}"),
        ("localhost", port) => format!("127.0.0.1:{port}"),
        _ => text.into(),
    };
    whole.parse().map_err(|_| "write it like 192.168.1.20:7400, or :7400 for every interface")
}

fn url(text: &str) -> Result<String, &'static str> {
    let is_web = |url: axum::http::Uri| matches!(url.scheme_str(), Some("http" | "https"));
    let fits = text.len() <= 256 && text.parse().is_ok_and(is_web);
    if fits { Ok(text.into()) } else { Err("write it like https://show.example:8400") }
}
