//! One frame as data: rectangles, then lines, then text, in CSS pixels.

use super::palette::Color;

/// Ends a label that was cut to fit.
const ELLIPSIS: char = '…';
/// Fewer characters than this say nothing, so a label that cannot keep them is left out.
const MIN_LABEL_CHARS: usize = 3;
/// Room for these is made at once, which is cheaper than growing to it in every frame.
const DENSE_FRAME_FILLS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fill {
    pub rect: Rect,
    pub color: Color,
    pub hatched: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stroke {
    pub points: Vec<(f64, f64)>,
    pub color: Color,
    pub clip: Rect,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    pub text: String,
    pub left: f64,
    pub middle: f64,
    pub color: Color,
    /// Painted behind the text, over all that came before.
    pub backdrop: Option<(Rect, Color)>,
    pub clip: Rect,
}

/// The widths of the ASCII characters in the canvas's font. Measuring each label in the browser
/// would cost more than all the rest of a frame.
#[derive(Clone)]
pub struct Font(pub [f64; 128]);

pub struct DrawList<'a> {
    pub fills: Vec<Fill>,
    pub strokes: Vec<Stroke>,
    pub texts: Vec<Text>,
    /// What is added next is cut to this.
    pub clip: Rect,
    font: &'a Font,
}

impl Rect {
    pub fn new(left: f64, top: f64, right: f64, bottom: f64) -> Self {
        Self { left, top, right, bottom }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn middle(&self) -> f64 {
        (self.top + self.bottom) / 2.0
    }

    /// The same height, between other sides.
    pub fn across(self, left: f64, right: f64) -> Self {
        Self { left, right, ..self }
    }

    pub fn grown(self, x: f64, y: f64) -> Self {
        Self::new(self.left - x, self.top - y, self.right + x, self.bottom + y)
    }
}

impl Font {
    pub fn width(&self, text: &str) -> f64 {
        text.chars().map(|letter| self.advance(letter)).sum()
    }

    fn advance(&self, letter: char) -> f64 {
        match letter {
            '\u{2009}' => self.0[usize::from(b' ')],
            _ if letter.is_ascii() => self.0[letter as usize],
            _ if letter < '\u{2000}' => self.0[usize::from(b'n')],
            _ => self.0[usize::from(b'W')],
        }
    }

    fn shorten(&self, text: &str, room: f64) -> Option<String> {
        if self.width(text) <= room {
            return Some(text.to_owned());
        }
        let mut left = room - self.advance(ELLIPSIS);
        let fits = |&letter: &char| {
            left -= self.advance(letter);
            left >= 0.0
        };
        let kept: String = text.chars().take_while(fits).collect();
        (kept.chars().count() >= MIN_LABEL_CHARS).then(|| format!("{kept}{ELLIPSIS}"))
    }
}

impl<'a> DrawList<'a> {
    pub fn new(clip: Rect, font: &'a Font) -> Self {
        Self {
            fills: Vec::with_capacity(DENSE_FRAME_FILLS),
            strokes: Vec::new(),
            texts: Vec::new(),
            clip,
            font,
        }
    }

    pub fn text_width(&self, text: &str) -> f64 {
        self.font.width(text)
    }

    /// However thin a rectangle is, it takes a pixel.
    pub fn fill(&mut self, rect: Rect, color: Color) {
        self.push_fill(rect, color, false);
    }

    pub fn hatch(&mut self, rect: Rect, color: Color) {
        self.push_fill(rect, color, true);
    }

    pub fn outline(&mut self, rect: Rect, thickness: f64, color: Color) {
        let outer = rect.grown(thickness, thickness);
        self.fill(Rect { bottom: rect.top, ..outer }, color);
        self.fill(Rect { top: rect.bottom, ..outer }, color);
        self.fill(rect.across(outer.left, rect.left), color);
        self.fill(rect.across(rect.right, outer.right), color);
    }

    pub fn stroke(&mut self, points: Vec<(f64, f64)>, color: Color) {
        self.strokes.push(Stroke { points, color, clip: self.clip });
    }

    pub fn text(&mut self, text: String, left: f64, middle: f64, color: Color) {
        self.texts.push(Text { text, left, middle, color, backdrop: None, clip: self.clip });
    }

    /// Whether [`Self::label`] would show all of `text`.
    pub fn fits(&self, text: &str, rect: Rect) -> bool {
        self.font.width(text) <= self.room_in(rect).width()
    }

    /// As much of `text` as fits into the visible part of `rect`.
    pub fn label(&mut self, text: &str, rect: Rect, color: Color) {
        let rect = self.room_in(rect);
        let visible = rect.bottom > self.clip.top && rect.top < self.clip.bottom;
        if visible
            && rect.height() >= 10.0
            && rect.width() >= 6.0
            && let Some(text) = self.font.shorten(text, rect.width())
        {
            self.text(text, rect.left, rect.middle(), color);
        }
    }

    /// Text on a plate of its own, moved sideways if that keeps it in view.
    pub fn badge(&mut self, text: String, left: f64, middle: f64, color: Color, plate: Color) {
        let width = self.font.width(&text) + 8.0;
        let left = left.min(self.clip.right - width).max(self.clip.left);
        let backdrop = Some((Rect::new(left, middle - 7.0, left + width, middle + 7.0), plate));
        // Half of a covered label would be misread.
        let is_covered = |under: &Text| {
            (under.middle, under.backdrop) == (middle, None)
                && (left - self.font.width(&under.text)..left + width).contains(&under.left)
        };
        self.texts.retain(|under| !is_covered(under));
        self.texts.push(Text { text, left: left + 4.0, middle, color, backdrop, clip: self.clip });
    }

    fn room_in(&self, rect: Rect) -> Rect {
        rect.across(rect.left.max(self.clip.left), rect.right.min(self.clip.right)).grown(-4.0, 0.0)
    }

    fn push_fill(&mut self, rect: Rect, color: Color, hatched: bool) {
        let clip = self.clip;
        // WebAssembly has no instruction for `f64::max`, which must pass over a NaN.
        let max = |a: f64, b: f64| if a > b { a } else { b };
        let min = |a: f64, b: f64| if a < b { a } else { b };
        let (top, bottom) = (max(rect.top, clip.top), min(rect.bottom, clip.bottom));
        let rect = Rect::new(max(rect.left, clip.left), top, min(rect.right, clip.right), bottom);
        if rect.width() >= 0.0 && rect.height() > 0.0 {
            self.fills.push(Fill { rect, color, hatched });
        }
    }
}
