//! Shell completions and the man page, for both programs.

use std::io;

use clap::Subcommand;

/// The commands that describe a program.
#[derive(Subcommand)]
pub enum Manual {
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

impl Manual {
    /// Describes `program` on stdout.
    pub fn print(self, mut program: clap::Command) -> anyhow::Result<()> {
        let name = program.get_name().to_owned();
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => clap_complete::generate(shell, &mut program, name, &mut text),
            Self::Man => man(program, &mut text)?,
        }
        Ok(super::print::line(String::from_utf8_lossy(&text).trim_end())?)
    }
}

/// One page, with a section for each command rather than a page.
fn man(program: clap::Command, text: &mut Vec<u8>) -> io::Result<()> {
    let page = clap_mangen::Man::new(program.clone());
    page.render_title(text)?;
    page.render_name_section(text)?;
    page.render_synopsis_section(text)?;
    page.render_options_section(text)?;
    for command in program.get_subcommands() {
        let name = format!("{} {}", program.get_name(), command.get_name());
        let page = clap_mangen::Man::new(command.clone());
        let mut section = Vec::new();
        page.render_description_section(&mut section)?;
        page.render_options_section(&mut section)?;
        let section = String::from_utf8_lossy(&section)
            .replace(".SH ", ".SS ")
            .replace(".SS DESCRIPTION", &format!(".SH \"{name}\""));
        text.extend(section.bytes());
    }
    Ok(())
}
