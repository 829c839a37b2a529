// Puts a widget in the place of its picture. A notebook may show one output twice, and runs this for each.
async function mount(name, sources, data) {
  const host = document.querySelector(`.${name}`);
  const [still, el] = [host.querySelector(".hsb-still"), document.createElement("div")];
  host.classList.remove(name);
  const { draw } = await importModules(sources);
  still.after(el);
  draw(el, data);
  still.remove();
}
