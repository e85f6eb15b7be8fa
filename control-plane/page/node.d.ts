/** The views' types lead to the library's errors, which name this. The rest of Node.js stays unknown to the page. */
declare global {
  namespace NodeJS {
    interface ErrnoException {
      code?: string;
    }
  }
}

export {};
