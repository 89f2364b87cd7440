//! The checkboxes of a Markdown file, each with its headings and the lines beneath it.

use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};

use super::checkbox;
use super::checkbox::Checkbox;
use super::file::ListFile;
use crate::sys::text;

/// The checkboxes and code fences of a Markdown file.
#[derive(Default)]
pub struct Outline<'a> {
    pub items: Vec<OutlineItem<'a>>,
    /// What is inside each code fence.
    pub fences: Vec<Fence>,
    /// The headings that start with `#`. A rule right under some prose makes a heading too, but seldom by design.
    pub headings: Vec<Heading>,
    /// Where each line starts that looks like an open task, and has no checkbox at its start.
    pub strays: Vec<usize>,
}

/// A heading, and its place in the file.
pub struct Heading {
    pub level: usize,
    /// Its text, without the `#` in front.
    pub title: Range<usize>,
    pub end: usize,
    /// The headings above it, and itself.
    pub path: Headings,
}

/// A checkbox, and its place in the file.
pub struct OutlineItem<'a> {
    pub checkbox: Checkbox<'a>,
    /// Its line, without the line ending.
    pub line: Range<usize>,
    /// Where the lines that belong to it end.
    pub end: usize,
    /// The item that it is indented under.
    pub parent: Option<usize>,
    pub headings: Headings,
    indent: usize,
}

/// A fenced block of code.
pub struct Fence {
    pub content: Range<usize>,
    pub headings: Headings,
}

impl Fence {
    pub fn text<'a>(&self, file: &'a ListFile) -> &'a str {
        file.text.get(self.content.clone()).unwrap_or_default()
    }
}

/// The headings above a line, from the outermost to the nearest.
pub type Headings = Rc<[String]>;

/// A part of the file in which a checkbox is not a task.
enum Block {
    Heading(Headings),
    Other,
}

impl<'a> Outline<'a> {
    /// Reads the outline of a file.
    ///
    /// The parser finds headings, fences and comments. Lists are read by line, since CommonMark takes one that is
    /// indented too far, or that follows an HTML tag, for something else.
    pub fn parse(file: &'a ListFile) -> Result<Self> {
        let mut outline = Self::default();
        let mut blocks = outline.find_blocks(file)?.into_iter().peekable();
        let mut headings = Headings::default();
        // The items that the next line may belong to, from the outermost.
        let mut open = Vec::<usize>::new();
        let mut start = 0;
        let mut after_blank = false;
        for whole in file.text.split_inclusive('\n') {
            let line = whole.trim_end();
            let span = start..start + line.len();
            start += whole.len();
            if line.is_empty() {
                after_blank = true;
                continue;
            }
            let first = span.end - line.trim_start().len();
            while blocks.next_if(|(block, _)| block.end <= first).is_some() {}
            let block = blocks
                .peek()
                .filter(|(block, _)| block.start <= first)
                .map(|(_, block)| block);
            let checkbox = match block {
                Some(_) => None,
                None => checkbox::parse(line),
            };
            if checkbox.is_none()
                && !matches!(block, Some(Block::Other))
                && checkbox::is_stray(line)
            {
                outline.strays.push(span.start);
            }
            let indent = indent_of(line);
            if let Some(Block::Heading(path)) = block {
                headings = path.clone();
                open.clear();
            } else if checkbox.is_some() || after_blank && block.is_none() {
                // One stray space does not nest an item.
                let least = if checkbox.is_some() { 2 } else { 1 };
                while open
                    .pop_if(|item| outline.items[*item].indent + least > indent)
                    .is_some()
                {}
            } else if after_blank
                && blocks
                    .peek()
                    .is_some_and(|(block, _)| block.start >= span.start)
            {
                while open
                    .pop_if(|item| outline.items[*item].indent >= indent)
                    .is_some()
                {}
            }
            if let Some(checkbox) = checkbox {
                let parent = open.last().copied();
                open.push(outline.items.len());
                outline.items.push(OutlineItem {
                    checkbox,
                    line: span.clone(),
                    end: span.end,
                    parent,
                    headings: headings.clone(),
                    indent,
                });
            }
            if let Some(&item) = open.last() {
                outline.items[item].end = span.end;
            }
            after_blank = false;
        }
        for place in (0..outline.items.len()).rev() {
            if let OutlineItem {
                parent: Some(parent),
                end,
                ..
            } = outline.items[place]
            {
                outline.items[parent].end = outline.items[parent].end.max(end);
            }
        }
        Ok(outline)
    }

    /// Lists the headings, fences and comments, and records the fences.
    fn find_blocks(&mut self, file: &ListFile) -> Result<Vec<(Range<usize>, Block)>> {
        let mut blocks = Vec::new();
        let mut path = Vec::<(HeadingLevel, String)>::new();
        let mut headings = Headings::default();
        let has_checkbox = |block: &str| block.lines().any(|line| checkbox::parse(line).is_some());
        // A no-break space takes two bytes, so offsets stay as they are.
        let spaced = file.text.replace('\u{A0}', "  ");
        for (event, span) in Parser::new(&spaced).into_offset_iter() {
            let block = &spaced[span.clone()];
            match event {
                // A rule right under a bare checkbox would make a heading of it.
                Event::Start(Tag::Heading { level, .. }) if !has_checkbox(block) => {
                    while path.pop_if(|(outer, _)| *outer >= level).is_some() {}
                    let title = without_hashes(block.lines().next().unwrap_or_default());
                    path.push((level, text::one_line(title, 200)));
                    headings = path.iter().map(|(_, title)| title.clone()).collect();
                    let start = span.start + block.find(title).unwrap_or_default();
                    self.headings
                        .extend(block.trim_start().starts_with('#').then(|| Heading {
                            level: level as usize,
                            title: start..start + title.len(),
                            end: span.end,
                            path: headings.clone(),
                        }));
                    blocks.push((span, Block::Heading(headings.clone())));
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                    let start = block.find('\n').map_or(block.len(), |end| end + 1);
                    let end = block.trim_end().rfind('\n').map_or(start, |end| end + 1);
                    let is_closed = block[end..]
                        .trim_start_matches([' ', '\t', '>'])
                        .starts_with(['`', '~']);
                    if !is_closed && has_checkbox(block) {
                        return Err(file.error_at(
                            span.start,
                            "this code fence hides the tasks below it; close it",
                        ));
                    }
                    let content = span.start + start..span.start + end.max(start);
                    self.fences.push(Fence {
                        content,
                        headings: headings.clone(),
                    });
                    blocks.push((span, Block::Other));
                }
                Event::Start(Tag::HtmlBlock) if block.trim_start().starts_with("<!--") => {
                    if !block.contains("-->") && has_checkbox(block) {
                        return Err(file.error_at(
                            span.start,
                            "this comment hides the tasks below it; close it",
                        ));
                    }
                    blocks.push((span, Block::Other));
                }
                _ => {}
            }
        }
        Ok(blocks)
    }
}

/// The column at which a line's text starts.
fn indent_of(line: &str) -> usize {
    let margin = line.chars().take_while(|c| c.is_whitespace());
    margin.fold(0, |column, c| {
        if c == '\t' {
            column / 4 * 4 + 4
        } else {
            column + 1
        }
    })
}

/// A heading's text. A `#` at the end of a word, as in `C#`, is part of it.
fn without_hashes(line: &str) -> &str {
    let title = line
        .trim_start_matches(['#', ' ', '\t'])
        .trim_end_matches([' ', '\t']);
    let before_closing = title.trim_end_matches('#').strip_suffix([' ', '\t']);
    before_closing.map_or(title, |text| text.trim_end_matches([' ', '\t']))
}
