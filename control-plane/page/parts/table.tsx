import type { ComponentChildren, VNode } from "preact";

interface Props<T> {
  label: string;
  rows: T[];
  keyOf: (row: T) => string | number;
  /** By title. The first names its row. */
  columns: Record<string, (row: T) => ComponentChildren>;
  /** A last column, of buttons. */
  actions?: false | ((row: T) => ComponentChildren);
}

export function Table<T>({ label, rows, keyOf, columns, actions }: Props<T>): VNode {
  return (
    <table class="rows" aria-label={label}>
      <thead>
        <tr>
          {Object.keys(columns).map((title) => (
            <th key={title} scope="col">
              {title}
            </th>
          ))}
          {actions && (
            <th scope="col">
              <span class="unseen">Actions</span>
            </th>
          )}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {Object.entries(columns).map(([title, show], index) =>
              index === 0 ? (
                <th key={title} scope="row">
                  {show(row)}
                </th>
              ) : (
                <td key={title} data-label={title}>
                  {show(row)}
                </td>
              ),
            )}
            {actions && (
              <td>
                <div class="actions last">{actions(row)}</div>
              </td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
