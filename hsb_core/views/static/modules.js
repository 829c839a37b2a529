// Imports ES modules that come as text, since neither a notebook nor a page opened as a file can fetch them.
// `sources` holds [file name, code], each after the modules that it imports. The last is the one returned.
function importModules(sources) {
  const urls = new Map();
  for (const [name, code] of sources) {
    const linked = code.replace(/from "(?:\.|hsb)\/(\w+\.js)"/g, (_, imported) => `from "${urls.get(imported)}"`);
    urls.set(name, URL.createObjectURL(new Blob([linked], { type: "text/javascript" })));
  }
  return import(urls.get(sources.at(-1)[0]));
}
