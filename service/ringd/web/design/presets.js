// Rooms to start from. One with a `file` is a mesh.

const made = (material) => ({ material });
const box = (z0, z1, x0, x1, y0, y1) => ({ z0, z1, x0, x1, y0, y1 });

export const PRESETS = [
  {
    title: "Living room",
    about: "Wood, glass and a curtain",
    size: [6, 4.5, 2.7],
    walls: box(...["wood_floor", "plasterboard", "plaster", "glass_window", "plaster", "curtain_heavy"].map(made)),
    source: [1.6, 1.5, 1.2],
    receivers: { Listener: [4.3, 2.9, 1.2] },
    duration: 1,
  },
  {
    title: "Studio and booth",
    about: "Two rooms with a door",
    file: "studio.obj",
    walls: {
      Door: "transparent",
      Floor: made("wood_floor"),
      Ceiling: made("plasterboard"),
      Walls: made("wood_panelling"),
      Absorbers: made("mineral_wool"),
      Curtain: made("curtain_heavy"),
      Sofa: made("seats_upholstered"),
      Window: made("double_glazing"),
      BoothFloor: made("carpet"),
      BoothWalls: made("wood_panelling"),
    },
    source: [3, 2.6, 1.4],
    receivers: { Listener: [4.6, 3.4, 1.4], Booth: [7.6, 2.2, 1.4] },
    duration: 1,
  },
  {
    title: "Bathroom",
    about: "Small, tiled and ringing",
    size: [3, 2.2, 2.4],
    walls: box(...["tiles", "plasterboard", "tiles", "tiles", "wood_door", "tiles"].map(made)),
    source: [0.7, 0.7, 1.6],
    receivers: { Listener: [2.2, 1.5, 1.6] },
    duration: 1.5,
  },
  {
    title: "Hall",
    about: "Seats under a high ceiling",
    size: [18, 11, 7],
    walls: box(...["seats_hard", "plasterboard", "wood_panelling", "curtain_heavy", "brick", "brick"].map(made)),
    source: [3, 5, 1.6],
    receivers: { Front: [8, 4, 1.6], Back: [14.5, 7, 1.6] },
    duration: 2,
  },
];
