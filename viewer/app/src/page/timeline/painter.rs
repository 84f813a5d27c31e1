//! Puts a frame on the canvas: the rectangles as one image, then lines and text.

use wasm_bindgen::{Clamped, JsCast, JsValue};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use crate::draw::{self, Color, Font, Palette, Raster, Rect};
use crate::timeline::TimelineState;

/// The families are those of `base.css`.
const FONT: &str = "11px Inter, system-ui, sans-serif";

pub struct Painter {
    canvas: HtmlCanvasElement,
    context: CanvasRenderingContext2d,
    raster: Raster,
    font: Font,
    light: Palette,
    dark: Palette,
}

impl Painter {
    pub fn new(canvas: HtmlCanvasElement) -> Option<Self> {
        // The browser need not blend an opaque canvas with what lies behind it.
        let options = js_sys::Object::new();
        js_sys::Reflect::set(&options, &"alpha".into(), &false.into()).ok()?;
        let context: CanvasRenderingContext2d =
            canvas.get_context_with_context_options("2d", &options).ok()??.unchecked_into();
        context.set_font(FONT);
        let width = |code: usize| {
            context
                .measure_text(&char::from(code as u8).to_string())
                .map_or(0.0, |text| text.width())
        };
        let font = Font(std::array::from_fn(width));
        Some(Self {
            canvas,
            context,
            raster: Raster::default(),
            font,
            light: Palette::new(false),
            dark: Palette::new(true),
        })
    }

    pub fn paint(&mut self, timeline: &TimelineState, dark: bool) -> Result<(), JsValue> {
        let (palette, ratio) = (if dark { &self.dark } else { &self.light }, timeline.pixel_ratio);
        let device_px = |px: f64| ((px * ratio).round() as u32).max(1);
        let (width, height) =
            (device_px(timeline.viewport.width_px()), device_px(timeline.height_px()));
        if (self.canvas.width(), self.canvas.height()) != (width, height) {
            self.canvas.set_width(width);
            self.canvas.set_height(height);
        }

        let list = draw::frame(timeline, palette, &self.font);
        self.raster.clear(width as usize, height as usize, palette.background);
        self.raster.paint(&list.fills, ratio);
        let context = &self.context;
        context.put_image_data(
            &ImageData::new_with_u8_clamped_array(Clamped(self.raster.bytes()), width)?,
            0.0,
            0.0,
        )?;

        context.set_transform(ratio, 0.0, 0.0, ratio, 0.0, 0.0)?;
        context.set_font(FONT);
        context.set_text_baseline("middle");
        context.set_line_width(1.5);
        context.set_line_join("round");
        for texts in list.texts.chunk_by(|a, b| a.clip == b.clip) {
            self.clip_to(texts[0].clip);
            let mut ink = None;
            let mut use_color = |color: Color| {
                if ink.replace(color) != Some(color) {
                    context.set_fill_style_str(&color.css());
                }
            };
            for text in texts {
                if let Some((rect, color)) = text.backdrop {
                    use_color(color);
                    context.fill_rect(
                        rect.left.round(),
                        rect.top,
                        rect.width().round(),
                        rect.height(),
                    );
                }
                use_color(text.color);
                // It fails only for what is not a number, and must not leave the clip in force.
                _ = context.fill_text(&text.text, text.left.round(), (text.middle + 0.5).floor());
            }
            context.restore();
        }
        for stroke in &list.strokes {
            self.clip_to(stroke.clip);
            context.begin_path();
            stroke.points.iter().for_each(|&(x, y)| context.line_to(x, y));
            context.set_stroke_style_str(&stroke.color.css());
            context.stroke();
            context.restore();
        }
        Ok(())
    }

    /// Holds until the next `restore`.
    fn clip_to(&self, rect: Rect) {
        self.context.save();
        self.context.begin_path();
        self.context.rect(rect.left, rect.top, rect.width(), rect.height());
        self.context.clip();
    }
}
