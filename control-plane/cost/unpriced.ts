/** In SQL: the tenant has servers, and the price of one is not known or could not be confirmed. */
export const IS_UNPRICED = `CASE WHEN cost IS NULL THEN outcome = 'ACTIVE'
  ELSE cost -> 'complete' IS DISTINCT FROM 'true' END`;
