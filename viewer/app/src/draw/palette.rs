//! The colours of the canvas. `web/static/base.css` gives the page the same surfaces.

use ringscope_model::store::Class;

/// The hues of threads and spans. Stepping by `TINT_STRIDE` puts neighbouring ids far apart.
const TINTS: usize = 23;
const TINT_STRIDE: usize = 9;
/// From dark to light. Hues that are close together differ in this.
const SHADES: [f64; 4] = [0.0, 0.67, 0.33, 1.0];

/// Red, green, blue and opacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub [u8; 4]);

#[derive(Clone, Debug, PartialEq)]
pub struct Palette {
    pub background: Color,
    /// Behind the axis and the headers of groups.
    pub raised: Color,
    pub grid: Color,
    pub border: Color,
    pub text: Color,
    pub muted: Color,
    pub accent: Color,
    pub on_accent: Color,
    pub mark: Color,
    /// Paths and arrows over the tracks.
    pub emphasis: Color,
    /// How busy a group or the machine is.
    pub load: Color,
    /// Text on a tint.
    pub on_tint: Color,
    tints: [Color; TINTS],
}

impl Palette {
    pub fn new(dark: bool) -> Self {
        let pick = |light, dark_rgb| Color::rgb(if dark { dark_rgb } else { light });
        let tint = |index: usize| {
            let place = index * TINT_STRIDE % TINTS;
            let (hue, shade) = (place as f64 / TINTS as f64, SHADES[place % SHADES.len()]);
            if dark {
                Color::oklch(0.44 + 0.13 * shade, 0.11, hue)
            } else {
                Color::oklch(0.68 + 0.19 * shade, 0.135 - 0.035 * shade, hue)
            }
        };
        Self {
            background: pick(0xffffff, 0x14171c),
            raised: pick(0xf5f6f8, 0x1c2027),
            grid: pick(0xeef0f3, 0x21262e),
            border: pick(0xdadee4, 0x313844),
            text: pick(0x1c2330, 0xe3e7ee),
            muted: pick(0x5c6675, 0x9aa4b4),
            accent: pick(0x2860d8, 0x7aa7ff),
            on_accent: pick(0xffffff, 0x10141a),
            mark: pick(0x8a3fc7, 0xc89bf5),
            emphasis: pick(0xc9252d, 0xff7b72),
            load: pick(0x9db0cc, 0x4c5f7e),
            on_tint: pick(0x161b24, 0xffffff),
            tints: std::array::from_fn(tint),
        }
    }

    /// The one colour of a thread, or of all spans of one name.
    pub fn tint(&self, key: u32) -> Color {
        self.tints[key as usize % TINTS]
    }

    /// Okabe and Ito's colours, which differ for every common kind of colour blindness.
    pub fn state(&self, class: Class) -> Color {
        match class {
            Class::Running => Color::rgb(0x2aa783),
            Class::Runnable => Color::rgb(0x7cc4ee),
            Class::Preempted => Color::rgb(0xeda822),
            Class::Uninterruptible => Color::rgb(0xd98bb6),
            Class::Sleeping => self.border,
            _ => self.muted.faded(0.4),
        }
    }

    /// Text on a state's colour, which is the same in both themes.
    pub fn on_state(&self) -> Color {
        Color::rgb(0x0c1116)
    }
}

impl Color {
    const fn rgb(hex: u32) -> Self {
        let [_, red, green, blue] = hex.to_be_bytes();
        Self([red, green, blue, u8::MAX])
    }

    /// In OKLCH, hues of one lightness look equally light. `hue` is in turns.
    fn oklch(lightness: f64, chroma: f64, hue: f64) -> Self {
        let (sin, cos) = (hue * std::f64::consts::TAU).sin_cos();
        let cone = |a: f64, b: f64| (lightness + chroma * (a * cos + b * sin)).powi(3);
        let cones = [cone(0.39634, 0.21580), cone(-0.10556, -0.06385), cone(-0.08948, -1.29149)];
        let channel = |weights: [f64; 3]| {
            let linear: f64 = weights.iter().zip(cones).map(|(weight, cone)| weight * cone).sum();
            (255.0 * (1.055 * linear.max(0.0).powf(1.0 / 2.4) - 0.055)) as u8
        };
        let red = channel([4.07674, -3.30771, 0.23097]);
        Self([
            red,
            channel([-1.26844, 2.60976, -0.34132]),
            channel([-0.00420, -0.70342, 1.70761]),
            u8::MAX,
        ])
    }

    pub fn faded(self, opacity: f64) -> Self {
        let Self([red, green, blue, alpha]) = self;
        Self([red, green, blue, (f64::from(alpha) * opacity) as u8])
    }

    pub fn css(self) -> String {
        format!("#{:08x}", u32::from_be_bytes(self.0))
    }
}
