//! Turns rectangles into pixels.
//!
//! A dense frame has a rectangle for each pixel column of each track. Filling them here and
//! handing the canvas one image spares a hundred thousand calls into the browser, and puts every
//! edge on a device pixel.

use super::list::Fill;
use super::palette::Color;

/// The distance between the lines of a hatch, in CSS pixels.
const HATCH_PERIOD_PX: f64 = 6.0;
/// Most rectangles are no wider, in device pixels, and are quicker to fill from top to bottom.
const NARROW_PX: usize = 2;

#[derive(Default)]
pub struct Raster {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 4]>,
}

impl Raster {
    /// Starts an image of `width` by `height` device pixels.
    pub fn clear(&mut self, width: usize, height: usize, color: Color) {
        (self.width, self.height) = (width, height);
        self.pixels.clear();
        self.pixels.resize(width * height, color.0);
    }

    pub fn paint(&mut self, fills: &[Fill], pixel_ratio: f64) {
        let snap = |from: f64, to: f64, limit: usize| {
            let start = ((from * pixel_ratio + 0.5) as usize).min(limit);
            start..((to * pixel_ratio + 0.5) as usize).max(start + 1).min(limit)
        };
        let period = ((HATCH_PERIOD_PX * pixel_ratio) as usize).max(2);
        for &Fill { rect, color, hatched } in fills {
            let columns = snap(rect.left, rect.right, self.width);
            let lines = snap(rect.top, rect.bottom, self.height);
            let is_opaque = color.0[3] == u8::MAX;
            let pixels = &mut self.pixels[lines.start * self.width..lines.end * self.width];
            if is_opaque && !hatched && columns.len() <= NARROW_PX {
                for x in columns {
                    let mut at = x;
                    while let Some(pixel) = pixels.get_mut(at) {
                        *pixel = color.0;
                        at += self.width;
                    }
                }
                continue;
            }
            for (y, line) in lines.zip(pixels.chunks_mut(self.width.max(1))) {
                let line = &mut line[columns.clone()];
                if hatched {
                    let on_line = |(x, _): &(usize, _)| (x + y) % period < period.div_ceil(5);
                    let hatch = columns.clone().zip(line).filter(on_line);
                    hatch.for_each(|(_, pixel)| blend(pixel, color));
                } else if is_opaque {
                    line.fill(color.0);
                } else {
                    line.iter_mut().for_each(|pixel| blend(pixel, color));
                }
            }
        }
    }

    /// Red, green, blue and opacity of each pixel, line by line.
    pub fn bytes(&self) -> &[u8] {
        self.pixels.as_flattened()
    }
}

/// Mixes two channels with each multiplication.
#[inline]
fn blend(pixel: &mut [u8; 4], color: Color) {
    const EVEN: u32 = 0x00ff_00ff;
    let (under, over, alpha) =
        (u32::from_le_bytes(*pixel), u32::from_le_bytes(color.0), u32::from(color.0[3]));
    let mix = |shift: u32| {
        (((over >> shift & EVEN) * alpha + (under >> shift & EVEN) * (256 - alpha)) >> 8) & EVEN
    };
    *pixel = (mix(0) | mix(8) << 8 | 0xff00_0000).to_le_bytes();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draw::list::Rect;

    #[test]
    fn the_thinnest_rectangle_takes_a_pixel_and_faded_ones_blend() {
        let fill = |left, right, color| Fill {
            rect: Rect::new(left, 0.0, right, 9.0),
            color,
            hatched: false,
        };
        let red = Color([200, 0, 0, 255]);
        let mut raster = Raster::default();
        raster.clear(4, 1, Color([0, 0, 100, 255]));
        raster.paint(&[fill(0.5, 0.5, red), fill(1.5, 99.0, Color([200, 0, 0, 128]))], 2.0);
        assert_eq!(raster.pixels, [[0, 0, 100, 255], red.0, [0, 0, 100, 255], [100, 0, 50, 255]]);
    }
}
