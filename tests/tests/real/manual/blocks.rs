//! The manual's code blocks, by language.

use super::Verdict;
use super::commands::host_example;
use super::page::Block;
use super::reader::{Place, Reader};
use crate::harness::{Stage, get};

/// A TOML block with one of these tables is a scenario, and any other is an app or a part of one.
const SCENARIO_TABLES: [&str; 5] = ["[agents]", "[[crowd]]", "[[event]]", "[[island]]", "[[access_point]]"];

/// The actions that a part of an app may take for granted.
const STOCK_ACTIONS: &str = r#"
[[action]]
name = "move"
choices = ["left", "middle", "right"]
[[action]]
name = "turn"
[[action]]
name = "level"
range = [0, 100]
[[action]]
name = "aim"
range = [-1, 1]
axes = 2
"#;

impl Reader<'_> {
    pub fn block(&mut self, block: &Block) -> Verdict {
        if let Some(file) = &block.save_as {
            self.stage.save(file, &block.text);
            self.has_own_files = true;
        }
        if let Some(original) = &block.original
            && !std::fs::read_to_string(original).unwrap_or_default().contains(&block.text)
        {
            return Err(format!("the block differs from {}", original.display()));
        }
        match block.language.as_str() {
            "sh" => block.text.replace("\\\n", " ").lines().try_for_each(|line| self.line(line, Place::Block)),
            "toml" => self.toml(&block.text),
            "json" => {
                serde_json::from_str::<serde_json::Value>(&block.text).map(drop).map_err(|error| error.to_string())
            }
            "js" | "html" => imports(&block.text),
            // The tests of the examples run the originals.
            "python" | "rust" | "gdscript" if block.original.is_some() => Ok(()),
            "python" | "rust" | "gdscript" => Err("nothing runs this code; quote a tested file, and link to it".into()),
            "text" => Ok(()),
            other => Err(format!("this test does not know the language {other:?}")),
        }
    }

    fn toml(&mut self, text: &str) -> Verdict {
        if SCENARIO_TABLES.iter().any(|table| text.contains(table)) {
            self.stage.save("block.toml", text);
            return self.sim(&["run", "block.toml", "--sources", "8"], Place::Block);
        }
        for page in text.split('"').filter(|text| text.ends_with(".html")) {
            self.stage.save(page, "");
        }
        let is_whole = text.lines().take_while(|line| !line.starts_with('[')).any(|line| line.starts_with("name ="));
        let app = if is_whole { text.into() } else { format!("name = \"app\"\n{text}{STOCK_ACTIONS}") };
        self.stage.save("block.toml", app);
        self.check_app("block.toml").map(drop)
    }
}

/// What a page imports from `/sage.js`, a node must export there.
fn imports(code: &str) -> Verdict {
    let lists = code.lines().filter_map(|line| line.trim().strip_prefix("import {")?.split_once("} from \"/sage.js\""));
    let names = Vec::from_iter(lists.flat_map(|(list, _)| list.split(',')).map(str::trim));
    if names.is_empty() {
        return Ok(());
    }
    let stage = Stage::new();
    let module = get(host_example(&stage, "pong")?.http(), "/sage.js").body;
    let (_, exports) = module.rsplit_once("export {").unwrap();
    let exports = Vec::from_iter(exports.split([',', '}']).map(str::trim));
    match names.iter().find(|name| !exports.contains(name)) {
        Some(name) => Err(format!("/sage.js does not export {name}")),
        None => Ok(()),
    }
}
