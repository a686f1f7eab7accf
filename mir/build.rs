//! Turns the text tables in `table/` into static arrays, so that a process pays nothing for them at start.
//!
//! The 26,000 opcode rows become byte blobs, which cost the compiler nothing either. Only the few hundred distinct
//! operand descriptions, flag sets and classes become Rust source.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

#[path = "src/target/layout.rs"]
mod layout;

use layout::{ABSENT, Field, NONE, SLOTS, UNCHANGED, name_hash};

fn rows(name: &str) -> Vec<Vec<String>> {
    let path = format!("table/{name}.txt");
    println!("cargo::rerun-if-changed={path}");
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_whitespace().map(str::to_owned).collect())
        .collect()
}

fn emit(name: &str, contents: impl AsRef<[u8]>) {
    let directory = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(directory.join(name), contents).expect("OUT_DIR is writable");
}

fn emit_words(name: &str, words: &[u16]) {
    emit(
        name,
        words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect::<Vec<_>>(),
    );
}

fn narrow(value: usize) -> u16 {
    u16::try_from(value).expect("a table outgrew its 16-bit indices")
}

fn number(text: &str) -> u16 {
    text.parse().expect("a table field is a number")
}

fn camel_case(name: &str) -> String {
    name.split('_')
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

fn special_register(name: &str) -> String {
    match name.strip_suffix("_LO16") {
        Some(whole) => format!("PhysReg::{whole}.lo16()"),
        None => format!("PhysReg::{name}"),
    }
}

fn classes() {
    let (mut table, mut constants, mut arms) = (String::new(), String::new(), String::new());
    for (index, row) in rows("classes").iter().enumerate() {
        let runs = row[3..]
            .iter()
            .map(|run| match run.split(':').collect::<Vec<_>>()[..] {
                [bank, first, count, step] => {
                    format!(
                        "Run::bank(Bank::{}, {first}, {count}, {step})",
                        camel_case(&bank.to_lowercase())
                    )
                }
                _ => format!("Run::one({})", special_register(run)),
            });
        let (name, runs) = (&row[0], runs.collect::<Vec<_>>().join(","));
        let lower = name.to_lowercase();
        writeln!(arms, "{lower:?} => Some(Self({index})),").unwrap();
        writeln!(
            table,
            "ClassInfo::new({lower:?}, {}, {}, &[{runs}]),",
            row[1],
            row[2] == "1"
        )
        .unwrap();
        writeln!(
            constants,
            "#[doc = \"`{lower}`\"] pub const {}: Self = Self({index});",
            name.to_uppercase()
        )
        .unwrap();
    }
    writeln!(
        constants,
        "fn lookup(name: &str) -> Option<Self> {{ match name {{ {arms} _ => None }} }}"
    )
    .unwrap();
    emit(
        "classes.rs",
        format!("static CLASSES: &[ClassInfo] = &[{table}]; impl RegClass {{ {constants} }}"),
    );
}

fn operand_source(text: &str) -> String {
    let [name, kind, classes, tie] = text.split(':').collect::<Vec<_>>()[..] else {
        panic!("malformed operand {text}");
    };
    let name = if name == "-" {
        "None".to_owned()
    } else {
        format!("Some(OpName::{})", camel_case(name))
    };
    let kind = match kind.split_once('.') {
        Some(("k", value)) => format!("Constant(ValueType::{value})"),
        Some((constants, value)) => format!(
            "Source(ValueType::{value}, Constants::{})",
            camel_case(constants)
        ),
        None => camel_case(kind),
    };
    let classes = classes.split(',').cycle().take(4).map(|class| match class {
        "-" => "None".to_owned(),
        class => format!("Some(RegClass::{})", class.to_uppercase()),
    });
    format!(
        "OperandInfo {{ name: {name}, ty: OperandType::{kind}, classes: [{}], tied_to: {:?}, early_clobber: {} }},\n",
        classes.collect::<Vec<_>>().join(","),
        tie.parse::<u8>().ok(),
        tie == "early"
    )
}

/// Returns the source of the operand descriptions, and where each signature starts in `signatures.bin`.
fn operands() -> (String, Vec<u16>) {
    let (mut source, mut numbers) = (String::new(), HashMap::new());
    let (mut words, mut starts) = (Vec::new(), Vec::new());
    for row in rows("operands") {
        starts.push(narrow(words.len()));
        words.extend([number(&row[1]), narrow(row.len() - 2)]);
        for operand in &row[2..] {
            let next = narrow(numbers.len());
            words.push(*numbers.entry(operand.clone()).or_insert_with(|| {
                source += &operand_source(operand);
                next
            }));
        }
    }
    emit_words("signatures.bin", &words);
    (
        format!("static OPERANDS: &[OperandInfo] = &[{source}];"),
        starts,
    )
}

fn traits() -> String {
    let mut source = String::new();
    for row in rows("traits") {
        let registers = |sign| {
            let names = row[2..].iter().filter_map(|word| word.strip_prefix(sign));
            names.map(special_register).collect::<Vec<_>>().join(",")
        };
        let flags = row[2..].iter().filter(|word| !word.starts_with(['+', '-']));
        let flags: String = flags
            .map(|flag| format!(".union(OpFlags::{flag})"))
            .collect();
        let (size, defs, uses) = (&row[1], registers('+'), registers('-'));
        writeln!(source, "Properties {{ size: {size}, flags: OpFlags::empty(){flags}, defs: &[{defs}], uses: &[{uses}] }},")
            .unwrap();
    }
    format!("static TRAITS: &[Properties] = &[{source}];")
}

fn availability() -> String {
    let masks = rows("availability")
        .into_iter()
        .map(|row| format!("0b{},", row[1].chars().rev().collect::<String>()));
    format!(
        "static AVAILABILITY: &[u128] = &[{}];",
        masks.collect::<String>()
    )
}

/// Returns the row of `HISTORY` for each name that has one. Row 0 is that of everything else.
fn history() -> BTreeMap<String, u16> {
    let changes = rows("history");
    let releases = changes.iter().map(|row| usize::from(number(&row[0])));
    let (oldest, newest) = (
        releases.clone().min().unwrap_or(0),
        releases.max().unwrap_or(0),
    );
    let unchanged = vec![UNCHANGED; newest + 1 - oldest];
    let mut counts: BTreeMap<String, Vec<u8>> = BTreeMap::new();
    for release in (oldest..=newest).rev() {
        for row in changes
            .iter()
            .filter(|row| usize::from(number(&row[0])) == release)
        {
            let entry = counts
                .entry(row[1].clone())
                .or_insert_with(|| unchanged.clone());
            entry[..=release - oldest].fill(row[2].parse().unwrap_or(ABSENT));
        }
    }
    let (mut table, mut numbers, mut arms) = (vec![unchanged], BTreeMap::new(), String::new());
    for (name, entry) in counts {
        let row = table
            .iter()
            .position(|other| *other == entry)
            .unwrap_or_else(|| {
                table.push(entry);
                table.len() - 1
            });
        if name.starts_with(char::is_lowercase) {
            writeln!(arms, "{name:?} => {row},").unwrap();
        }
        numbers.insert(name, narrow(row));
    }
    let lookup =
        format!("fn row_of_name(name: &str) -> usize {{ match name {{ {arms} _ => 0 }} }}");
    emit(
        "history.rs",
        format!(
            "static HISTORY: &[[u8; {}]] = &{table:?}; {lookup}",
            table[0].len()
        ),
    );
    numbers
}

fn opcodes() {
    let history = history();
    let (operands, signature_starts) = operands();
    let rows = rows("opcodes");
    let indices: HashMap<&str, usize> = rows
        .iter()
        .enumerate()
        .map(|(index, row)| (&*row[0], index))
        .collect();
    let (mut names, mut constants) = (String::new(), String::new());
    let (mut words, mut slots) = (Vec::new(), vec![NONE; SLOTS]);
    for (index, row) in rows.iter().enumerate() {
        let name = &row[0];
        let mut fields = [NONE; Field::COUNT];
        fields[Field::NameLow as usize] = names.len() as u16;
        fields[Field::NameHigh as usize] = narrow(names.len() >> 16);
        fields[Field::NameLength as usize] = narrow(name.len());
        fields[Field::Signature as usize] = signature_starts[usize::from(number(&row[1]))];
        fields[Field::Traits as usize] = number(&row[2]);
        fields[Field::Availability as usize] = number(&row[3]);
        fields[Field::History as usize] = history.get(name).copied().unwrap_or(0);
        for (kind, partner) in row[4..].iter().filter_map(|word| word.split_once('=')) {
            let field = match kind {
                "e32" => Field::E32,
                "e64" => Field::E64,
                "swap" => Field::Swapped,
                _ => Field::Untied,
            };
            fields[field as usize] = narrow(indices[partner]);
        }
        words.extend(fields);
        names += name;
        let mut slot = name_hash(name.as_bytes());
        while slots[slot] != NONE {
            slot = (slot + 1) % SLOTS;
        }
        slots[slot] = narrow(index);
        if !["IMAGE_", "G_"]
            .iter()
            .any(|family| name.starts_with(family))
            && !name.contains("_FORMAT_")
        {
            writeln!(constants, "pub const {name}: Opcode = Opcode({index});").unwrap();
        }
    }
    emit("names.txt", names);
    emit_words("rows.bin", &words);
    emit_words("slots.bin", &slots);
    emit("constants.rs", constants);
    emit(
        "opcodes.rs",
        [operands, traits(), availability()].join("\n"),
    );
}

fn processors() {
    let rows = rows("processors");
    let entries = rows
        .iter()
        .map(|row| format!("({:?}, {:?}),", row[0], row[1..].join(" ")));
    emit(
        "processors.rs",
        format!(
            "static PROCESSORS: &[(&str, &str)] = &[{}];",
            entries.collect::<String>()
        ),
    );
}

fn main() {
    classes();
    opcodes();
    processors();
}
