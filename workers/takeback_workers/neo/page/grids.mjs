// The columns and the selection of grids and tables, as properties.

import { willRedraw } from "./drawing.mjs";
import { isInstance, mapValues, unusual, WIRING, without } from "./values.mjs";

/**
 * A table keeps its columns as configs, and a grid as instances.
 * @param {Instance} column
 */
function columnConfig(column) {
  const added = [...WIRING, "listeners", "isSorted", "showHeaderFilter"];
  if (!isInstance(column)) return without(column, [...added, "className", "ntype", "theme"]);
  const blank = new /** @type {any} */ (column.constructor)();
  const fields = mapValues({ ...column }, (value, name) => (name in blank ? undefined : value));
  return {
    ...without({ ...fields, ...column.originalConfig }, added),
    ...unusual(column, ["dataField", "locked"]),
    ...(column.type === "column" ? {} : { type: column.type }),
  };
}

/**
 * A grid's rows follow a measurement of its header buttons. Neo.mjs takes that when the header's
 * update ends, which it never hears of if that update has joined one two levels up. And it keeps a
 * row's cells unless their number changes. So both are done here, once the new buttons are in the
 * DOM. Buttons that a later set replaces first never get there, and leave the work to that set.
 * @param {Instance} grid
 */
async function followColumns(grid) {
  /** @type {Instance[]} */
  const toolbars = grid.headerWrapper.items;
  const buttons = toolbars.flatMap((each) => each.items).filter((each) => !each.vdom.removeDom);
  await Promise.all(buttons.map((each) => each.mountedPromise));
  await Promise.all(toolbars.map((each) => each.passSizeToBody()));
  willRedraw(grid);
  for (const body of grid.view.items) {
    body.updateMountedAndVisibleColumns(true);
    for (const row of body.items) row.createVdom(true, false);
    body.createViewData(); // a new locked part has no rows yet
  }
}

/** @param {Instance} component */
export function readColumns(component) {
  const { columns } = component;
  const isGrid = component.hasNtype("grid-container") || component.hasNtype("table-container");
  return isGrid ? (columns?.items ?? columns)?.map(columnConfig) : columns;
}

/** @param {Instance} component @param {unknown} columns */
export function writeColumns(component, columns) {
  component.columns = columns;
  // It fails only if the grid, or a locked part of it, is destroyed meanwhile.
  if (component.hasNtype("grid-container")) followColumns(component).catch(() => {});
}

/**
 * A grid's bodies share the one of its view.
 * @param {Instance} instance @returns {Instance}
 */
function selector(instance) {
  return instance.hasNtype("grid-container") ? instance.view : instance;
}

/** @param {Instance} component */
export function readSelectionModel(component) {
  const model = selector(component).selectionModel;
  if (!isInstance(model)) return model;
  const config = without(model.originalConfig, [...WIRING, "ntype", "view"]);
  return { ...config, className: model.className };
}

/** @param {Instance} component @param {unknown} model */
export function writeSelectionModel(component, model) {
  const owner = selector(component);
  owner.selectionModel = model;
  (owner.gridContainer ?? owner.parent)?.applyViewSelectionModel?.(owner.selectionModel);
}
