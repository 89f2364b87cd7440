//! JSON and YAML as one kind of tree, which knows where each value is in the file.

use std::ops::Range;

use anyhow::Result;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::file::ListFile;

/// A value, and where it is in the file.
pub struct Node {
    pub span: Range<usize>,
    pub value: NodeValue,
}

/// What a node holds.
pub enum NodeValue {
    Null,
    /// A scalar. Numbers and booleans are kept as they are spelled, so that the id `1.10` is not `1.1`.
    Text(String),
    List(Vec<Node>),
    Map(Vec<Field>),
}

/// A key of a map, with its value.
pub struct Field {
    pub name: String,
    pub name_span: Range<usize>,
    pub node: Node,
}

/// A name such that `dependsOn`, `depends_on` and `Depends on` are the same.
pub fn normalise(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Node {
    /// Parses this part of a file as JSON.
    pub fn from_json(file: &ListFile, part: Range<usize>) -> Result<Self> {
        let parsed = jsonc_parser::parse_to_ast(
            &file.text[part.clone()],
            &Default::default(),
            &Default::default(),
        );
        let parsed = parsed.map_err(|error| {
            let cause = error.kind().to_string().to_lowercase();
            file.error_at(
                part.start + error.range().start,
                format!("this is not valid JSON: {cause}"),
            )
        })?;
        Ok(parsed.value.map_or(
            Self {
                span: part.clone(),
                value: NodeValue::Null,
            },
            |value| from_ast(value, part.start),
        ))
    }

    /// Parses a file as one YAML document.
    pub fn from_yaml(file: &ListFile) -> Result<Self> {
        Self::from_yaml_start(file, &file.text)
    }

    /// Parses the start of a file as YAML. `text` stands for it, with the same offsets.
    pub fn from_yaml_start(file: &ListFile, text: &str) -> Result<Self> {
        let mut open = vec![(0, Vec::new())];
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| {
                file.error(
                    error.marker().line(),
                    format!("this is not valid YAML: {}", error.info()),
                )
            })?;
            let mut span = span.byte_range().unwrap_or_default();
            let value = match event {
                Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                    open.push((span.start, Vec::new()));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let (start, children) = open.pop().unwrap_or_default();
                    span.start = start;
                    if matches!(event, Event::SequenceEnd { .. }) {
                        NodeValue::List(children)
                    } else {
                        pair_up(children)
                    }
                }
                Event::Scalar {
                    value,
                    style: ScalarStyle::Plain { .. },
                    ..
                } if matches!(&*value, "" | "~" | "null") => NodeValue::Null,
                Event::Scalar { value, .. } => NodeValue::Text(value.into_owned()),
                Event::Alias { .. } => {
                    return Err(file.error_at(
                        span.start,
                        "YAML aliases are not supported; write the value out",
                    ));
                }
                _ => continue,
            };
            if let Some((_, siblings)) = open.last_mut() {
                siblings.push(Self { span, value });
            }
        }
        let mut documents = open
            .into_iter()
            .flat_map(|(_, nodes)| nodes)
            .filter(|node| !node.is_null());
        let first = documents.next().unwrap_or(Self {
            span: 0..0,
            value: NodeValue::Null,
        });
        match documents.next() {
            Some(second) => Err(file.error_at(
                second.span.start,
                "a second YAML document starts here; keep one",
            )),
            None => Ok(first),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, NodeValue::Null)
    }

    pub fn fields(&self) -> &[Field] {
        if let NodeValue::Map(fields) = &self.value {
            fields
        } else {
            &[]
        }
    }

    /// The field with the first of these names that is there.
    pub fn field(&self, names: &[&str]) -> Option<&Field> {
        let place = |field: &Field| {
            names
                .iter()
                .position(|name| *name == normalise(&field.name))
        };
        self.fields()
            .iter()
            .filter_map(|field| Some((place(field)?, field)))
            .min_by_key(|(place, _)| *place)
            .map(|found| found.1)
    }

    pub fn get(&self, names: &[&str]) -> Option<&Self> {
        self.field(names).map(|field| &field.node)
    }

    /// The text of a scalar that is not blank.
    pub fn text(&self) -> Option<&str> {
        if let NodeValue::Text(text) = &self.value {
            Some(text.trim()).filter(|text| !text.is_empty())
        } else {
            None
        }
    }

    /// The text of the field with this name.
    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.get(&[name])?.text()
    }

    /// The items of the field with this name.
    pub fn items_of(&self, name: &str) -> &[Self] {
        self.get(&[name]).map_or(&[], Self::items)
    }

    /// The items of a list. A value that stands alone is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            NodeValue::List(items) => items,
            NodeValue::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }
}

fn from_ast(value: ast::Value, offset: usize) -> Node {
    let span_of = |range: jsonc_parser::common::Range| offset + range.start..offset + range.end;
    let field = |property: ast::ObjectProp| Field {
        name_span: span_of(property.name.range()),
        name: property.name.into_string(),
        node: from_ast(property.value, offset),
    };
    let span = span_of(value.range());
    let value = match value {
        ast::Value::NullKeyword(_) => NodeValue::Null,
        ast::Value::StringLit(text) => NodeValue::Text(text.value.into_owned()),
        ast::Value::NumberLit(number) => NodeValue::Text(number.value.into()),
        ast::Value::BooleanLit(flag) => NodeValue::Text(flag.value.to_string()),
        ast::Value::Array(list) => NodeValue::List(
            list.elements
                .into_iter()
                .map(|item| from_ast(item, offset))
                .collect(),
        ),
        ast::Value::Object(map) => NodeValue::Map(map.properties.into_iter().map(field).collect()),
    };
    Node { span, value }
}

/// A map, from its keys and values in turn.
fn pair_up(children: Vec<Node>) -> NodeValue {
    let mut children = children.into_iter();
    let field = || {
        let (key, node) = (children.next()?, children.next()?);
        Some(Field {
            name: key.text().unwrap_or_default().into(),
            name_span: key.span,
            node,
        })
    };
    NodeValue::Map(std::iter::from_fn(field).collect())
}
