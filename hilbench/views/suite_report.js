// Shows the case that the address names, or else the first that did not pass.
{
  const { colours, plots, cases } = JSON.parse(document.getElementById("data").textContent);
  const find = (name) => window.Bokeh?.documents.map((d) => d.get_model_by_name(name)).find(Boolean);
  const gaps = (values) => values.map((value) => value ?? NaN);

  function draw(number, plot) {
    document.getElementById(`plot-${number}`).hidden = !plot;
    if (!plot) return;
    const figure = find(`figure-${number}`);
    figure.below[0].axis_label = plot.x_label;
    figure.left[0].axis_label = plot.y_label;
    find(`curves-${number}`).data = {
      xs: plot.curves.map((curve) => gaps(curve.x)),
      ys: plot.curves.map((curve) => gaps(curve.y)),
      name: plot.curves.map((curve) => curve.name),
      colour: plot.curves.map((curve, n) => (curve.is_limit ? "#1c2430" : colours[n % colours.length])),
      dash: plot.curves.map((curve) => (curve.is_limit ? "dashed" : "solid")),
    };
    figure.reset.emit();
  }

  function show() {
    const links = [...document.querySelectorAll("nav a")];
    const link =
      links.find((each) => each.hash === location.hash) ??
      document.querySelector("nav a.fail") ??
      document.querySelector("nav a.invalid") ??
      links.find((each) => cases[each.hash.slice(1)].head.includes("<table>")) ??
      links[0];
    if (!link) return;
    for (const each of links) each.ariaCurrent = each === link ? "true" : null;
    link.closest("details").open = true;
    const shown = cases[link.hash.slice(1)];
    document.getElementById("verdict").innerHTML = shown.head;
    document.getElementById("details").innerHTML = shown.details;
    for (let number = 0; number < plots; number++) {
      if (!find(`figure-${number}`)?.document.is_idle) return void setTimeout(show, 50);
    }
    for (let number = 0; number < plots; number++) draw(number, shown.plots[number]);
    document.body.dataset.shown = link.hash;
  }

  addEventListener("hashchange", show);
  addEventListener("DOMContentLoaded", show);
}
