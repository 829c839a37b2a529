// Mounts a widget's module in a static page, on a stand-in for the kernel's model.
async function mount(id, source, state) {
  const widget = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  const host = document.getElementById(id);
  const el = document.createElement("div");
  widget.default.render({ el, model: { get: (name) => state[name], on() {} } });
  host.querySelector("img").replaceWith(el);
}
